import "./code-block.css";
import { lazy, memo, Suspense } from "react";
import { CopyButton } from "./copy-button.tsx";

const MAX_HIGHLIGHTED_CHARACTERS = 20_000;

/** Code reads well enough without colours, so a highlighter that does not load is no failure. */
const Highlighted = lazy(() =>
  import("./highlighted.tsx").then(
    (module) => ({ default: module.Highlighted }),
    () => ({ default: ({ code }: { code: string; language: string }) => code }),
  ),
);

interface CodeBlockProps {
  code: string;
  language?: string;
  label?: string;
}

export const CodeBlock = memo(function CodeBlock({ code, language, label = language }: CodeBlockProps) {
  return (
    <div className="code-block">
      <div className="code-block-bar">
        <span className="one-line">{label}</span>
        <CopyButton text={code} label="Copy code" />
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll long lines */}
      <pre tabIndex={0}>
        <code>
          <Suspense fallback={code}>
            {language && code.length <= MAX_HIGHLIGHTED_CHARACTERS ? <Highlighted {...{ code, language }} /> : code}
          </Suspense>
        </code>
      </pre>
    </div>
  );
});
