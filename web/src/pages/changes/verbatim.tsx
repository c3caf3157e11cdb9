import { createElement } from "react";
import { aroundUnseen, spelledOutLine } from "../../ui/unseen.ts";

/** Text in which each character that could not be seen is spelled out, and set off from text that merely looks so. */
export function Verbatim({ text }: { text: string }) {
  return aroundUnseen(text).map((part, key) =>
    key % 2 === 0 ? part : createElement("span", { key, className: "unseen" }, spelledOutLine(part)),
  );
}

export function Path({ path }: { path: string }) {
  return (
    <code className="path">
      <Verbatim text={path.replace(/[\n\t]/g, spelledOutLine)} />
    </code>
  );
}
