"""Starts each program that it is asked to, and says how long that took to end.

Each line of input is a request in JSON, and each line of output its result. Node takes over a
millisecond to start a process, which would be more than a third of what is measured.
"""

import json
import os
import sys
import time

for line in sys.stdin:
    request = json.loads(line)
    os.chdir(request["cwd"])
    source, sink = os.pipe()
    os.write(sink, request["input"].encode())
    os.close(sink)
    outputs = [os.memfd_create(name) for name in ("stdout", "stderr")]
    streams = [(os.POSIX_SPAWN_DUP2, file, number) for number, file in enumerate([source, *outputs])]
    command = request["command"]
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(command[0], command, request["env"], file_actions=streams), 0)
    ms = (time.perf_counter() - start) * 1000
    stdout, stderr = (os.pread(file, 1 << 20, 0).decode() for file in outputs)
    for file in [source, *outputs]:
        os.close(file)
    result = {"ms": ms, "status": os.waitstatus_to_exitcode(status), "stdout": stdout, "stderr": stderr}
    print(json.dumps(result), flush=True)
