import type { Host } from "./host.ts";

const PROGRAMS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/run/current-system"];

/** Not all of /etc, where services keep their passwords. */
const SETTINGS = [
  "alternatives",
  "ca-certificates",
  "crypto-policies",
  "fonts",
  "ld.so.cache",
  "localtime",
  "mime.types",
  "os-release",
  "pki/ca-trust",
  "pki/java",
  "pki/tls/cert.pem",
  "pki/tls/certs",
  "pki/tls/openssl.cnf",
  "protocols",
  "services",
  "ssl/cert.pem",
  "ssl/certs",
  "ssl/openssl.cnf",
  "static/ssl",
  "terminfo",
];
const RUNTIME_SETTINGS = /^(java|maven$|perl$|python\d|R$|ImageMagick|texmf$)/;

/** Even `full` leaves these out: they hold running programs' pipes, which open through a read-only mount. */
export const LINUX_VOLATILE = ["/run", "/tmp"];

/** Only a mount point: the sandbox puts its own file there. */
export const CHROMIUM_SETTINGS = "/etc/chromium.d";

/** What programs need of a Linux host in order to run. Some of it may be missing. */
export function linuxSystemFiles(host: Host): string[] {
  const settings = [...SETTINGS, ...host.list("/etc").filter((name) => RUNTIME_SETTINGS.test(name))];
  return [...PROGRAMS, ...settings.map((name) => `/etc/${name}`), CHROMIUM_SETTINGS, "/sys/devices/system/cpu"];
}

const ESSENTIALS = ["bin/bash", "bin/cat", "bin/env", "bin/sh", "lib", "lib64"];

/** The places without which no program runs, or none finds its user or a host. */
export function linuxEssentials(host: Host): string[] {
  const libraries = host.list("/usr/lib").flatMap((name) => (name.includes("-linux-") ? [`lib/${name}`] : []));
  const programs = [...ESSENTIALS, ...libraries].flatMap((name) => [`/${name}`, `/usr/${name}`]);
  return [...programs, "/etc", "/nix/store", "/run/current-system"];
}

const HOMEBREW = ["bin", "Cellar", "etc/ca-certificates", "etc/openssl@3", "Frameworks", "lib", "opt", "share"];

/** All that a sandbox reads of /dev on macOS, apart from a pty of its own. */
export const MACOS_DEVICES = [
  "null",
  "zero",
  "random",
  "urandom",
  "fd",
  "stdin",
  "stdout",
  "stderr",
  "dtracehelper",
  "autofs_nowait",
].map((name) => `/dev/${name}`);

/** What programs need of macOS, where /etc, /var and /tmp are links into /private. */
export const MACOS_SYSTEM_FILES = [
  "/usr",
  "/bin",
  "/sbin",
  "/System/Cryptexes",
  "/System/Library",
  "/System/Volumes/Preboot",
  "/Library/Apple",
  "/Library/Developer",
  "/Library/Frameworks",
  // Apple's git and python3 are stubs that ask Xcode for the real program, and check that its licence was accepted.
  "/Applications/Xcode.app",
  "/Applications/Xcode-beta.app",
  "/Library/Preferences/com.apple.dt.Xcode.plist",
  // Not its var or all of its etc, where servers keep their data and passwords.
  ...HOMEBREW.map((name) => `/opt/homebrew/${name}`),
  "/private/etc",
  "/private/var/db/dyld",
  "/private/var/db/timezone",
  "/private/var/db/xcode_select_link",
  "/private/var/select",
];
