import { createRootRoute, createRoute, createRouter, lazyRouteComponent as lazy } from "@tanstack/react-router";
import type { ComponentType } from "react";
import { useMember } from "./api/viewer.ts";
import { Broken, NotFound, OwnersOnly } from "./shell/dead-ends.tsx";
import { UnlessFirstRun } from "./shell/first-run.tsx";
import { Shell } from "./shell/shell.tsx";
import { Loading } from "./ui/status.tsx";

type Search = Record<string, string | undefined>;

const agents = () => import("./pages/agents/index.tsx");
const chat = () => import("./pages/chat/index.tsx");
const Home = lazy(() => import("./pages/home/index.tsx"), "HomePage");
const MemberHome = lazy(() => import("./pages/home/member-home.tsx"), "MemberHome");
const People = lazy(() => import("./pages/people/index.tsx"), "PeoplePage");
const Schedules = lazy(() => import("./pages/schedules/index.tsx"), "SchedulesPage");
const Memory = lazy(() => import("./pages/memory/index.tsx"), "MemoryPage");
const Changes = lazy(() => import("./pages/changes/index.tsx"), "ChangesPage");
const Config = lazy(() => import("./pages/config/index.tsx"), "ConfigPage");
const Sessions = lazy(() => import("./pages/sessions/index.tsx"), "SessionsPage");
const Terminal = lazy(() => import("./pages/terminal/index.tsx"), "TerminalPage");
const Consent = lazy(() => import("./pages/consent/index.tsx"), "ConsentPage");
const Notes = lazy(() => import("./pages/notes/index.tsx"), "NotesPage");

function Start() {
  return useMember() ? <MemberHome /> : <UnlessFirstRun page={<Home />} />;
}

function forOwners(Page: ComponentType) {
  return function OwnersPage() {
    return useMember() ? <OwnersOnly /> : <Page />;
  };
}

export function createAppRouter() {
  const root = createRootRoute({ component: Shell, validateSearch: (search): Search => search as Search });
  const getParentRoute = () => root;
  return createRouter({
    routeTree: root.addChildren([
      createRoute({ getParentRoute, path: "/", component: Start }),
      createRoute({ getParentRoute, path: "/chat", component: lazy(chat, "ChatStartPage") }),
      createRoute({ getParentRoute, path: "/chat/$channel", component: lazy(chat, "ChatPage") }),
      createRoute({ getParentRoute, path: "/chat/$channel/changes/$threadId", component: Changes }),
      createRoute({ getParentRoute, path: "/memory/$channel", component: Memory }),
      createRoute({ getParentRoute, path: "/agents", component: forOwners(lazy(agents, "AgentsPage")) }),
      createRoute({ getParentRoute, path: "/agents/new", component: forOwners(lazy(agents, "NewAgentPage")) }),
      createRoute({ getParentRoute, path: "/agents/$noteId", component: forOwners(lazy(agents, "AgentPage")) }),
      createRoute({ getParentRoute, path: "/sessions/$channel", component: forOwners(Sessions) }),
      createRoute({ getParentRoute, path: "/terminal", component: forOwners(Terminal) }),
      createRoute({ getParentRoute, path: "/terminal/$agent", component: forOwners(Terminal) }),
      createRoute({ getParentRoute, path: "/people", component: forOwners(People) }),
      createRoute({ getParentRoute, path: "/schedules", component: Schedules }),
      createRoute({ getParentRoute, path: "/config", component: forOwners(Config) }),
      createRoute({ getParentRoute, path: "/consent/$id", component: forOwners(Consent) }),
      createRoute({ getParentRoute, path: "/notes", component: Notes }),
      createRoute({ getParentRoute, path: "/notes/$id", component: Notes }),
    ]),
    basepath: new URL(document.baseURI).pathname,
    // Values stay text. The default reads `?q=1` as a number.
    parseSearch: (query) => Object.fromEntries(new URLSearchParams(query)),
    stringifySearch(search) {
      const query = new URLSearchParams(Object.entries(search).filter(([, value]) => value !== undefined));
      return query.size > 0 ? `?${query}` : "";
    },
    defaultPendingComponent: Loading,
    defaultPendingMinMs: 0,
    defaultNotFoundComponent: NotFound,
    defaultErrorComponent: Broken,
  });
}

declare module "@tanstack/react-router" {
  interface Register {
    router: ReturnType<typeof createAppRouter>;
  }
}
