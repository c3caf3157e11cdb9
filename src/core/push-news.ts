/** What a push tells the web app's service worker. */
export interface PushNews {
  title: string;
  body: string;
  /** The page that a tap opens, from the app's root. Later news about a page takes the place of earlier. */
  path: string;
  /** How many threads are unread, for the app's icon. */
  unread?: number;
}
