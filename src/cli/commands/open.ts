import { spawn } from "node:child_process";
import type { Command } from "commander";
import { TandemError } from "../../core/errors.ts";
import { print, readSecret } from "../console.ts";
import type { Context } from "../context.ts";

export function signInLink(base: string, code: string): string {
  return `${base.replace(/\/$/, "")}/sign-in?code=${code}`;
}

/** Opens a link that has been printed, if this is a terminal on a desktop. */
export function openInBrowser(link: string): void {
  const hasDesktop = process.platform === "darwin" || process.env.DISPLAY || process.env.WAYLAND_DISPLAY;
  if (!hasDesktop || !process.stdout.isTTY) return;
  // If there is no opener, the printed link is still there to click.
  spawn(process.platform === "darwin" ? "open" : "xdg-open", [link], { stdio: "ignore", detached: true })
    .on("error", () => {})
    .unref();
}

export function addOpenCommand(program: Command, context: Context): void {
  program
    .command("open")
    .description("print a link that signs in to the web app once, and open it on a desktop")
    .option("--public", "for another device: at TANDEM_PUBLIC_URL, and not opened here")
    .action(async (options: { public?: boolean }) => {
      const { code, publicUrl } = await context.client.call<{ code: string; publicUrl?: string }>(
        "POST",
        "/api/sign-in-links",
      );
      if (options.public && !publicUrl) {
        throw new TandemError(
          "invalid_config",
          "The daemon has no public address. Start it with TANDEM_PUBLIC_URL set to your proxy's.",
        );
      }
      const link = signInLink((options.public ? publicUrl : context.client.url()) ?? "", code);
      print(link);
      if (!options.public) openInBrowser(link);
    });
}

export function addPasswordCommand(program: Command, context: Context): void {
  program
    .command("password")
    .description("set the password with which other devices sign in")
    .option("--remove", "sign in by link alone")
    .action(async ({ remove }: { remove?: boolean }) => {
      if (remove) await context.client.call("DELETE", "/api/password");
      else
        await context.client.call("PUT", "/api/password", {
          password: await readSecret("A password of at least 10 characters"),
        });
      print(remove ? "The password is removed." : "The password is set.");
    });
}
