const SEARCHED = 256 * 1024;
const PART = 700;
const ERROR_LINE = /^.*\b(error|fatal|err!)(?![\w-])/im;

/**
 * Keeps what is likely to say why a command failed: its output from the first error on, and its end. Some programs
 * end with the cause. Others, such as npm, follow it with pages of usage.
 */
export function createOutputExcerpt() {
  let [head, tail, length] = ["", "", 0];
  return {
    add(text: string): void {
      head += text.slice(0, SEARCHED - head.length);
      tail = (tail + text).slice(-PART);
      length += text.length;
    },

    text(): string {
      if (length <= 2 * PART) return head.trim();
      const start = ERROR_LINE.exec(head)?.index ?? 0;
      const gap = start > 0 ? "…\n" : "";
      if (length <= SEARCHED && length - start <= 2 * PART) return `…\n${head.slice(-2 * PART)}`.trim().toWellFormed();
      const first = head.slice(start, start + PART).replace(/\n[^\n]*$/, "");
      return `${gap}${first}\n…\n${tail.trimEnd().replace(/^[^\n]*\n/, "")}`.toWellFormed();
    },
  };
}
