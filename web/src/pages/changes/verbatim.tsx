import { aroundUnseen, spelledOutLine } from "../../ui/unseen.ts";

/** One line, in which each character that could not be seen is spelled out, and set off from text that merely looks so. */
export function Verbatim({ text }: { text: string }) {
  return aroundUnseen(text).map((part, at) => (at % 2 === 0 ? part : <Unseen key={at} character={part} />));
}

const Unseen = ({ character }: { character: string }) => <span className="unseen">{spelledOutLine(character)}</span>;

/** Each name stands apart, since those in a right-to-left script would otherwise swap places. */
export function Path({ path }: { path: string }) {
  return (
    <code className="path">
      {path.split(/([/\n\t])/).map((part, at) => (
        <bdi key={at}>{part === "\n" || part === "\t" ? <Unseen character={part} /> : <Verbatim text={part} />}</bdi>
      ))}
    </code>
  );
}
