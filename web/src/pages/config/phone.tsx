import { encode } from "uqr";
import { api, apiUrl } from "../../api/client.ts";
import { useAction } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { Card } from "../../ui/page.tsx";
import { Failure, Notice } from "../../ui/status.tsx";
import { InvitationLink } from "../people/invitation-link.tsx";

const IS_LOCAL = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Signs a phone in as the reader, with a link that works once. */
export function Phone() {
  const link = useAction(async () => {
    const { code, publicUrl } = await api("POST", "/api/sign-in-links");
    return new URL(publicUrl ? `${publicUrl}sign-in?code=${code}` : apiUrl("/sign-in", { query: { code } }));
  });
  return (
    <Card
      title="Your phone"
      actions={
        <Button busy={link.isPending} onClick={() => link.mutate()}>
          Show a code
        </Button>
      }
    >
      <p className="soft">
        Scan a code to sign in. Then add Tandem to the home screen, open it there, and turn on notifications with the
        bell.
      </p>
      <Failure error={link.error} />
      {link.data && (
        <Dialog title="Sign in a phone" onClose={link.reset}>
          {IS_LOCAL.test(link.data.hostname) ? (
            <Notice tone="warn">
              Only this computer can reach Tandem. Give it an https address, such as with Tailscale Serve, and start it
              with that address in `TANDEM_PUBLIC_URL`.
            </Notice>
          ) : (
            <>
              <QrCode text={link.data.href} />
              <InvitationLink
                url={link.data.href}
                hint="It signs in as you, once, within an hour. Show it to nobody else."
              />
            </>
          )}
        </Dialog>
      )}
    </Card>
  );
}

function QrCode({ text }: { text: string }) {
  const { data, size } = encode(text, { ecc: "M", border: 4 });
  const squares = data.flatMap((row, y) => row.flatMap((isDark, x) => (isDark ? `M${x} ${y}h1v1h-1z` : [])));
  return (
    <svg
      className="qr-code"
      viewBox={`0 0 ${size} ${size}`}
      role="img"
      aria-label="The link as a QR code"
      shapeRendering="crispEdges"
    >
      <rect width={size} height={size} fill="white" />
      <path d={squares.join("")} fill="black" />
    </svg>
  );
}
