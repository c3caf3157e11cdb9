import "./styles/tokens.css";
import "./styles/base.css";
import "./ui/ui.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { RouterProvider } from "@tanstack/react-router";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { createQueryClient } from "./api/query-client.ts";
import { createAppRouter } from "./router.tsx";
import { applyTheme, storedTheme } from "./shell/theme.ts";

// Some browsers resolve a relative base anew after each navigation.
document.querySelector("base")?.setAttribute("href", document.baseURI);
applyTheme(storedTheme());

const router = createAppRouter();
// A page without TLS has no service worker, and the app works without one.
if (import.meta.env.PROD) navigator.serviceWorker?.register("service-worker.js").catch(() => {});
navigator.serviceWorker?.addEventListener("message", ({ data }: MessageEvent<{ open: string }>) => {
  const { pathname, search } = new URL(data.open);
  router.history.push(pathname + search);
});

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={createQueryClient()}>
      <RouterProvider router={router} />
    </QueryClientProvider>
  </StrictMode>,
);
