import { expect, test } from "vitest";
import { proxyFor, targetOf } from "./proxy-settings.ts";

const via = (url, env) => proxyFor(targetOf(new URL(url)), { HTTPS_PROXY: "http://proxy:8080", ...env })?.host;

test.each([
  ["https://example.com", "example.com"],
  ["https://api.example.com", "example.com"],
  ["https://example.com", ".example.com"],
  ["https://api.example.com.", "*.EXAMPLE.com"],
  ["https://example.com:8443", "a.test, example.com:8443"],
  ["https://example.com", "a.test example.com:443"],
  ["https://10.1.2.3", "10.0.0.0/8"],
  ["https://10.1.2.3", "10.1.2.3:443"],
  ["https://[fd00::1]", "fd00::/8"],
  ["https://[fd00::1]", "fd00::1"],
  ["https://[fd00::1]", "[fd00::1]:443"],
  ["https://example.com", "*"],
  ...["https://0.0.0.0", "https://[::]"].map((url) => [url, ""]),
  ...["https://localhost", "https://app.localhost", "https://127.0.0.2", "https://[::1]"].map((url) => [url, ""]),
])("%s is reached directly with NO_PROXY=%j", (url, NO_PROXY) => {
  expect(via(url, { NO_PROXY })).toBeUndefined();
});

test.each([
  ["https://notexample.com", "example.com"],
  ["https://example.com.evil.test", "example.com"],
  ["https://example.com", "example.com:8443"],
  ["https://110.1.2.3", "10.1.2.3,1.2.3"],
  ["https://11.0.0.1", "10.0.0.0/8,fd00::/8"],
  ["https://example.com", ",,.,10.0.0.0/99"],
  ["wss://example.com", ""],
])("%s goes through the proxy with NO_PROXY=%j", (url, NO_PROXY) => {
  expect(via(url, { NO_PROXY })).toBe("proxy:8080");
});

test("each scheme has its variable, the lower-case one comes first, and http:// may be left out", () => {
  expect(via("http://example.com")).toBeUndefined();
  expect(via("http://example.com", { HTTP_PROXY: " plain:3128 " })).toBe("plain:3128");
  expect(via("https://example.com", { https_proxy: "ada:word@lower:3128" })).toBe("lower:3128");
  expect(via("https://example.com", { https_proxy: "" })).toBe("proxy:8080");
});

test.each(["socks5://ada:word@proxy:1080", "http://ada:1/word@proxy:8080", "http://ada:1#word@proxy", "http://"])(
  "%s is refused, and nothing goes around it",
  (HTTPS_PROXY) => {
    expect(() => via("https://example.com", { HTTPS_PROXY })).toThrow(/^HTTPS_PROXY must be(?!.*ada)/);
  },
);
