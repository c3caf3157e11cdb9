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

export function Broken({ error }: ErrorComponentProps) {
  return (
    <Page title="This page did not load" actions={<Button onClick={() => location.reload()}>Reload</Button>}>
      <Notice tone="bad">{error instanceof Error ? error.message : String(error)}</Notice>
    </Page>
  );
}
