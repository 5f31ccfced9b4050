// What `ssh -L` does, from one loopback port to another.

import { once } from "node:events";
import { connect, createServer } from "node:net";

/** @param {{port: number}} node Its port is read at each connection, so it may start later. */
export async function forwardTo(node) {
  const sockets = new Set();
  const server = createServer((near) => {
    const far = connect(node.port, "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on("error", () => to.destroy()).on("close", () => sockets.delete(from));
      from.pipe(to);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    origin: `http://localhost:${server.address().port}`,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
