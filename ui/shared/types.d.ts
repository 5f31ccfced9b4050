// The types of the node's API are generated from the Rust code by `npm --prefix tests run typecheck`.
// Times are Unix milliseconds, and sizes are bytes.
import type { CardKind } from "../../tests/generated/api.js";

export * from "../../tests/generated/api.js";

export type WithinTaskKind = Extract<CardKind, `${string}task_${string}`>;
export type BrainKind = Extract<CardKind, `${string}brain${string}` | "share_decision">;
export type FileKind = Extract<CardKind, `${string}${"file" | "list" | "fault"}${string}`>;
export type TeamKind = "introduction" | "team_change";
export type MessageKind = Exclude<CardKind, FileKind | BrainKind | "patch" | "join" | "pair" | "relay" | "action" | TeamKind>;

/** Where a marked part of a text starts and ends. */
export type Mark = [start: number, end: number];

/** A piece of the page that is built once and then updated with new values. */
export interface Component<T> {
  element: HTMLElement;
  update: (value: T) => void;
  /** Called each time that a view is shown. */
  opened?: () => void;
}
