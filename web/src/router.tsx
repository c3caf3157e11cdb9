import { createRootRoute, createRoute, createRouter, lazyRouteComponent as lazy } from "@tanstack/react-router";
import { Broken, NotFound } from "./shell/dead-ends.tsx";
import { UnlessFirstRun } from "./shell/first-run.tsx";
import { Shell } from "./shell/shell.tsx";
import { Loading } from "./ui/status.tsx";

type Search = Record<string, string | undefined>;

const agents = () => import("./pages/agents/index.tsx");
const chat = () => import("./pages/chat/index.tsx");
const Home = lazy(() => import("./pages/home/index.tsx"), "HomePage");
const Sessions = lazy(() => import("./pages/sessions/index.tsx"), "SessionsPage");
const Terminal = lazy(() => import("./pages/terminal/index.tsx"), "TerminalPage");
const Consent = lazy(() => import("./pages/consent/index.tsx"), "ConsentPage");
const Notes = lazy(() => import("./pages/notes/index.tsx"), "NotesPage");

export function createAppRouter() {
  const root = createRootRoute({ component: Shell, validateSearch: (search): Search => search as Search });
  const getParentRoute = () => root;
  return createRouter({
    routeTree: root.addChildren([
      createRoute({ getParentRoute, path: "/", component: () => <UnlessFirstRun page={<Home />} /> }),
      createRoute({ getParentRoute, path: "/chat", component: lazy(chat, "ChatStartPage") }),
      createRoute({ getParentRoute, path: "/chat/$channel", component: lazy(chat, "ChatPage") }),
      createRoute({ getParentRoute, path: "/agents", component: lazy(agents, "AgentsPage") }),
      createRoute({ getParentRoute, path: "/agents/new", component: lazy(agents, "NewAgentPage") }),
      createRoute({ getParentRoute, path: "/agents/$noteId", component: lazy(agents, "AgentPage") }),
      createRoute({ getParentRoute, path: "/sessions/$channel", component: Sessions }),
      createRoute({ getParentRoute, path: "/terminal", component: Terminal }),
      createRoute({ getParentRoute, path: "/terminal/$agent", component: Terminal }),
      createRoute({
        getParentRoute,
        path: "/config",
        component: lazy(() => import("./pages/config/index.tsx"), "ConfigPage"),
      }),
      createRoute({ getParentRoute, path: "/consent/$id", component: Consent }),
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
