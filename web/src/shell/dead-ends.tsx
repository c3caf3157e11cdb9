import { type ErrorComponentProps, Link } from "@tanstack/react-router";
import { Button } from "../ui/button.tsx";
import { Page } from "../ui/page.tsx";
import { Notice } from "../ui/status.tsx";

export function NotFound() {
  return (
    <Page title="No such page">
      <p>
        Nothing is at this address. <Link to="/">Go to Home</Link>.
      </p>
    </Page>
  );
}

export function OwnersOnly() {
  return (
    <Page title="This page is for owners">
      <p>
        Ask the owner if you need something from it. <Link to="/">Go to Home</Link>.
      </p>
    </Page>
  );
}

/** What Vite, Chromium, Firefox and Safari say when a page's own files do not come. */
const NOT_FETCHED = /Unable to preload|dynamically imported module|Importing a module script/;

export function Broken({ error }: ErrorComponentProps) {
  const message = error instanceof Error ? error.message : String(error);
  return (
    <Page title="This page did not load" actions={<Button onClick={() => location.reload()}>Reload</Button>}>
      {NOT_FETCHED.test(message) ? (
        <Notice tone="warn">
          Tandem cannot be reached, or has been updated. Without a connection you can still{" "}
          <Link to="/chat">write in the chat</Link>.
        </Notice>
      ) : (
        <Notice tone="bad">{message}</Notice>
      )}
    </Page>
  );
}
