import { convert } from "html-to-text";
import { Marked } from "marked";
import mime from "mime";
import PostalMime, { type Attachment } from "postal-mime";
import { TandemError } from "../../core/errors.ts";
import type { FileContent } from "../../core/message.ts";

// Anyone can write a mail that takes seconds to read, so these run in a worker thread.

const AS_WRITTEN = { uppercase: false };

const UNKNOWN_TYPE = "application/octet-stream";
const SIGNATURE = /^application\/(x-)?(pkcs7|pgp)-signature$/;

/** `isInline` for a picture within the text, such as a logo. */
type MailFile = FileContent & { isInline: boolean };

/** A mail's text and its files. `isConverted` if its HTML is read, as it is when the plain text is shorter than `shortest`. */
export async function readBody(
  source: Uint8Array,
  shortest = 1,
): Promise<{ text: string; isConverted: boolean; files: MailFile[] }> {
  const {
    text = "",
    html,
    attachments,
  } = await PostalMime.parse(source).catch(() => {
    throw new TandemError("invalid_request", "Its parts are nested too deeply to be read.");
  });
  const files = attachments.filter(({ mimeType }) => !SIGNATURE.test(mimeType)).map(fileOf);
  if (text.trim().length >= shortest || !html) return { text, isConverted: false, files };
  const selectors = [
    { selector: "a", options: { hideLinkHrefIfSameAsText: true } },
    { selector: "img", format: "skip" },
    { selector: "tr", format: "block", options: { leadingLineBreaks: 1, trailingLineBreaks: 1 } },
    ...["td", "th"].map((selector) => ({ selector, format: "inlineSurround", options: { suffix: "\t" } })),
    ...["h1", "h2", "h3", "h4", "h5", "h6"].map((selector) => ({ selector, options: AS_WRITTEN })),
  ];
  return { text: convert(html, { wordwrap: false, selectors, limits: { maxDepth: 200 } }), isConverted: true, files };
}

/** Mail programs leave out a name or a type. An agent's tools go by the name's ending, and transcription by the type. */
function fileOf({ filename, mimeType, content, related }: Attachment, at: number): MailFile {
  const ending = mime.getExtension(mimeType);
  const name = filename || `attachment-${at + 1}${ending ? `.${ending}` : ""}`;
  return {
    name,
    mimeType: mimeType === UNKNOWN_TYPE ? (mime.getType(name) ?? mimeType) : mimeType,
    bytes: new Uint8Array(content as ArrayBuffer),
    isInline: related === true,
  };
}

const escaped = (text: string) => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

/** Markdown as HTML that loads nothing, since a mail program would fetch a picture for an agent that may not. */
export function toHtml(markdown: string): string {
  const linked = (href: string, label: string) =>
    /^https?:\/\//i.test(href) ? `<a href="${escaped(href)}">${label}</a>` : label;
  return new Marked({
    breaks: true,
    // Without these, HTML is text like any other.
    tokenizer: { html: () => undefined, tag: () => undefined },
    renderer: {
      image: ({ href, text }) => linked(href, escaped(text || href)),
      link({ href, tokens }) {
        return linked(href, this.parser.parseInline(tokens));
      },
    },
  }).parse(markdown, { async: false });
}
