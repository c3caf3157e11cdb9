import { Link, useNavigate, useSearch } from "@tanstack/react-router";
import {
  Bot,
  CalendarClock,
  House,
  LogOut,
  MessageCircle,
  Moon,
  NotebookText,
  Settings2,
  SquareTerminal,
  Sun,
  SunMoon,
  Users,
} from "lucide-react";
import { useEffect, useState } from "react";
import { api } from "../api/client.ts";
import { AGENT } from "../api/query-client.ts";
import { useUnread } from "../api/unread.ts";
import { useMember } from "../api/viewer.ts";
import { IconButton } from "../ui/button.tsx";
import { ConfirmButton } from "../ui/dialog.tsx";
import mark from "./mark.svg";
import { NotificationsButton } from "./notifications.tsx";
import { forget } from "./remembered.ts";
import { applyTheme, storedTheme, type Theme } from "./theme.ts";

const HOME = { to: "/", name: "Home", Icon: House } as const;
const CHAT = { to: "/chat", name: "Chat", Icon: MessageCircle } as const;
const NOTES = { to: "/notes", name: "Notes", Icon: NotebookText } as const;

const SCHEDULES = { to: "/schedules", name: "Schedules", Icon: CalendarClock } as const;
const OWNERS_PAGES = [
  HOME,
  CHAT,
  { to: "/agents", name: "Agents", Icon: Bot },
  SCHEDULES,
  { to: "/terminal", name: "Terminal", Icon: SquareTerminal },
  NOTES,
  { to: "/people", name: "People", Icon: Users },
  { to: "/config", name: "Config", Icon: Settings2 },
] as const;

const MEMBERS_PAGES = [HOME, CHAT, NOTES, SCHEDULES] as const;

const THEME_STEPS = {
  system: { Icon: SunMoon, next: "light" },
  light: { Icon: Sun, next: "dark" },
  dark: { Icon: Moon, next: "system" },
} as const;

export function Navigation() {
  const member = useMember();
  const navigate = useNavigate();
  const search = useSearch({ strict: false });
  const unread = useUnread()?.length;
  useEffect(() => {
    if (unread !== undefined) navigator.setAppBadge?.(unread).catch(() => {});
  }, [unread]);

  async function signOut(): Promise<void> {
    // This page may notice the end of its sign-in before it is left, and must not then take a new one from a hub.
    await navigate({ to: ".", search: { ...search, signed: "out" }, replace: true });
    await api("DELETE", AGENT);
    forget("session");
    // A new page holds nothing of what was read. Until it comes, nothing is to be read again.
    location.assign(`${document.baseURI}?signed=out`);
    await new Promise(() => {});
  }

  return (
    <>
      <header className="brand">
        <img src={mark} alt="" width={28} height={28} />
        <span>Tandem</span>
      </header>
      <nav className="pages" aria-label="Pages">
        {(member ? MEMBERS_PAGES : OWNERS_PAGES).map(({ to, name, Icon }) => (
          <Link key={to} to={to} activeOptions={{ exact: to === "/", includeSearch: false }}>
            <Icon />
            {name}
            {to === "/chat" && Boolean(unread) && (
              <span className="count" role="img" aria-label={`${unread} unread`}>
                {unread}
              </span>
            )}
          </Link>
        ))}
      </nav>
      <section className="browser-actions" aria-label="This browser">
        <NotificationsButton />
        <ThemeSwitch />
        <ConfirmButton
          variant="quiet"
          className="icon"
          aria-label="Sign out"
          title="Sign out?"
          detail={
            member
              ? "To come back you need a new link from the owner. Your schedules keep running."
              : "To come back you need the password or a new link. Your agents keep running."
          }
          confirm="Sign out"
          action={signOut}
        >
          <LogOut />
        </ConfirmButton>
      </section>
    </>
  );
}

function ThemeSwitch() {
  const [theme, setTheme] = useState<Theme>(storedTheme);
  const { Icon, next } = THEME_STEPS[theme];
  function step() {
    applyTheme(next);
    setTheme(next);
  }
  return (
    <IconButton label={`Theme: ${theme}. Switch to ${next}`} onClick={step}>
      <Icon />
    </IconButton>
  );
}
