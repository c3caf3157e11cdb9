import { common, createLowlight } from "lowlight";
import { createElement, type ReactNode } from "react";

const highlighter = createLowlight(common);

type Node = ReturnType<typeof highlighter.highlight>["children"][number];

export function Highlighted({ code, language }: { code: string; language: string }): ReactNode {
  return highlighter.registered(language) ? highlighter.highlight(language, code).children.map(render) : code;
}

function render(node: Node, key: number): ReactNode {
  if (node.type !== "element") return node.type === "text" ? node.value : null;
  const className = [node.properties.className].flat().join(" ");
  return createElement("span", { key, className }, node.children.map(render));
}
