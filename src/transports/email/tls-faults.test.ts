import { expect, test } from "vitest";
import { tlsFaultIn } from "./tls-faults.ts";

test.each([
  ["unable to verify the first certificate; if the root CA is installed locally", "NODE_EXTRA_CA_CERTS"],
  ["self-signed certificate in certificate chain", "NODE_EXTRA_CA_CERTS"],
  ["Hostname/IP does not match certificate's altnames", "by the name"],
  ["certificate has expired", "renewed"],
  ["error:0A00010B:SSL routines:tls_validate_record_header:wrong version number", "imap:// or smtp://"],
  ["Error upgrading connection with STARTTLS: 500 Error: command not recognized", "imaps:// or smtps://"],
  ["Server does not support STARTTLS", "imaps:// or smtps://"],
])("%j has a fix of its own", (words, fix) => {
  const fault = tlsFaultIn(words);
  expect(fault.fix).toContain(fix);
  expect(tlsFaultIn(`IMAP: ${fault.cause}`)).toBe(fault);
});

test("a connection that breaks is no fault of TLS", () => {
  expect(tlsFaultIn("SSL routines::unexpected eof while reading")).toBeUndefined();
});
