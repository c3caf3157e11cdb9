import { KeyObject } from "node:crypto";
import { isIP } from "node:net";
import { createSecureContext, type SecureContext } from "node:tls";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 24 * 3600_000;

/** A certificate authority. Its key cannot be exported, and ends with this process. */
export interface Authority {
  /** Its own certificate, as PEM. */
  certificate: string;
  /** A server's key and certificate for these names and addresses, as PEM. */
  issue(hosts: string[]): Promise<{ key: string; cert: string }>;
}

/** What the gateway needs in order to stand between a sandbox and a host. */
export interface Certificates {
  authority: Authority;
  /** Verifies a server against the authorities that this machine trusts. Tandem's own is not among them. */
  verifier: SecureContext;
}

export async function loadCertificates(roots: string[]): Promise<Certificates> {
  return { authority: await createAuthority("Tandem gateway"), verifier: createSecureContext({ ca: roots }) };
}

export async function createAuthority(name: string): Promise<Authority> {
  // The library needs this to be loaded first.
  await import("reflect-metadata");
  const x509 = await import("@peculiar/x509");
  const ownKeys = await crypto.subtle.generateKey(ALGORITHM, false, ["sign", "verify"]);
  const own = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: [name] }],
    keys: ownKeys,
    // It is made once, perhaps while the clock is wrong.
    notBefore: new Date("2000-01-01"),
    notAfter: new Date("2999-01-01"),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(ownKeys.publicKey),
    ],
  });

  async function issue(hosts: string[]) {
    const { publicKey, privateKey } = await crypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
    const certificate = await x509.X509CertificateGenerator.create({
      subject: [{ O: [name] }],
      issuer: own.subjectName,
      publicKey,
      signingKey: ownKeys.privateKey,
      notBefore: new Date(Date.now() - DAY_MS),
      notAfter: new Date(Date.now() + 7 * DAY_MS),
      extensions: [
        new x509.SubjectAlternativeNameExtension(hosts.map((value) => ({ type: isIP(value) ? "ip" : "dns", value }))),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
        await x509.AuthorityKeyIdentifierExtension.create(ownKeys.publicKey),
      ],
    });
    const key = KeyObject.from(privateKey).export({ type: "pkcs8", format: "pem" });
    return { key: key.toString(), cert: certificate.toString("pem") };
  }

  return { certificate: own.toString("pem"), issue };
}
