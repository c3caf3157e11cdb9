import type { PushNews } from "../../src/core/push-news.ts";

// Opens the app without a connection, and shows pushes. It keeps the app's own files, and nothing that the API says.

declare const self: ServiceWorkerGlobalScope;
/** The build puts this in front. */
declare const BUILD: { id: string; files: string[] };

const { scope } = self.registration;
const CACHE = `${scope} ${BUILD.id}`;
/** A phone with a poor signal may get no answer at all. */
const PAGE_WAIT_MS = 4000;

self.addEventListener("install", (event) => {
  const keep = caches.open(CACHE).then((cache) => cache.addAll([scope, ...BUILD.files]));
  event.waitUntil(keep.then(() => self.skipWaiting()));
});

self.addEventListener("activate", (event) => event.waitUntil(takeOver()));

self.addEventListener("fetch", (event) => {
  const { request } = event;
  if (request.method !== "GET" || !request.url.startsWith(scope)) return;
  if (request.url.startsWith(`${scope}assets/`)) event.respondWith(asset(request));
  else if (request.mode === "navigate") event.respondWith(page(request));
});

// Safari takes the permission away from an app that gets a push and shows nothing, so every one is shown.
self.addEventListener("push", (event) => event.waitUntil(show(event.data?.json())));

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(openPage(event.notification.tag));
});

async function takeOver(): Promise<void> {
  for (const name of await caches.keys()) if (name.startsWith(`${scope} `) && name !== CACHE) await caches.delete(name);
  await self.clients.claim();
}

async function asset(request: Request): Promise<Response> {
  const cache = await caches.open(CACHE);
  const kept = await cache.match(request, { ignoreVary: true });
  if (kept) return kept;
  const fetched = await fetch(request);
  if (fetched.ok) cache.put(request, fetched.clone()).catch(() => {});
  return fetched;
}

async function page(request: Request): Promise<Response> {
  const fetching = fetch(request);
  const timeUp = new Promise<undefined>((resolve) => setTimeout(resolve, PAGE_WAIT_MS));
  const fetched = await Promise.race([fetching.catch(() => undefined), timeUp]);
  if (fetched && fetched.status < 500) return fetched;
  const kept = await (await caches.open(CACHE)).match(scope);
  if (!kept) return fetching;
  // The kept page is that of the app's root, and this one may lie deeper.
  const html = (await kept.text()).replace('<base href="./"', () => `<base href="${scope}"`);
  return new Response(html, { headers: kept.headers });
}

async function show({ title, body, path, unread }: PushNews): Promise<void> {
  // Replacing a notification would make no sound.
  for (const earlier of await self.registration.getNotifications({ tag: path })) earlier.close();
  await self.registration.showNotification(title, { body, tag: path });
  if (unread !== undefined) await self.navigator.setAppBadge?.(unread).catch(() => {});
}

/** A window that is open goes there by itself, and so keeps what was typed into it. */
async function openPage(path: string): Promise<void> {
  const url = new URL(path, scope).href;
  const window = (await self.clients.matchAll({ type: "window" })).find((one) => one.url.startsWith(scope));
  if (!window) return void (await self.clients.openWindow(url));
  window.postMessage({ open: url });
  await window.focus();
}
