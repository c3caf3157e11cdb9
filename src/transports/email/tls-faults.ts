/** What keeps an encrypted connection from being made, each with the libraries' words for it. */
const TLS_FAULTS = [
  {
    words: /setup proxy connection|response from proxy|Proxy (socket|closed)/i,
    cause: "the proxy gives no way to it",
    fix: "Have the proxy allow that port, or add the server to NO_PROXY.",
  },
  {
    words: /altnames/,
    cause: "its certificate is for another name",
    fix: "Give the server by the name in its certificate.",
  },
  {
    words: /certificate has expired|certificate is not yet valid/,
    cause: "its certificate is out of date",
    fix: "Have it renewed, or check this machine's clock.",
  },
  {
    words: /self.signed certificate|unable to (verify|get).* certificate/,
    cause: "its certificate is from no known authority",
    fix: "If that is a private one, start Tandem with its file in NODE_EXTRA_CA_CERTS.",
  },
  {
    words: /wrong version number|packet length too long/,
    cause: "that port does not begin with TLS",
    fix: "Write imap:// or smtp:// for a port with STARTTLS, such as 143 or 587.",
  },
  {
    words: /(upgrading connection with|does not support) STARTTLS/,
    cause: "it offers no STARTTLS",
    fix: "Write imaps:// or smtps:// with its port for TLS, such as 993 or 465.",
  },
];

/** The fault that a library's error, or a message with its `cause`, tells of. No mail has been sent after one. */
export const tlsFaultIn = (message: string) =>
  TLS_FAULTS.find(({ words, cause }) => words.test(message) || message.includes(cause));
