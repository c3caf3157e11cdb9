import { callbackify } from "node:util";
import pg from "pg";

/** A node that freezes or vanishes with a lock loses its connection, and with it the lock, after this long. */
const SILENCE_MS = 8000;
const CONNECT_MS = 5000;

/** These are set once connected, since PgBouncer refuses a connection that begins with them. */
const SETTINGS = [
  `set idle_in_transaction_session_timeout = ${SILENCE_MS}`,
  `set tcp_user_timeout = ${SILENCE_MS}`,
  // Compiling a plan takes longer than running any of ours.
  "set jit = off",
].join("; ");

/** Every connection that a node makes. */
export class Client extends pg.Client {
  constructor(config?: pg.ClientConfig) {
    super({
      application_name: "tandem",
      // The only way to learn of a server that has vanished in the middle of a statement.
      query_timeout: 60_000,
      keepAlive: true,
      keepAliveInitialDelayMillis: SILENCE_MS,
      ...config,
      // On a pool, this limit would also apply to the wait for a free connection.
      connectionTimeoutMillis: CONNECT_MS,
    });
    // Whoever uses a broken connection next gets the error.
    this.on("error", () => {});
  }

  override connect(): Promise<this>;
  override connect(callback: (error: never, client: this) => void): void;
  override connect(callback?: (error: never, client: this) => void): Promise<this> {
    const connected = this.#connect();
    // A pool asks in this way.
    if (callback) callbackify(() => connected)(callback as (error: unknown, client: this) => void);
    return connected;
  }

  async #connect(): Promise<this> {
    await super.connect();
    // A pooler lets a client in at once, and has its first statement wait for a connection to the server.
    const fault = new Error("it has no free connection. A pooler's pool needs room for all nodes");
    using _limit = setTimeout(() => this.connection.stream.destroy(fault), CONNECT_MS);
    await this.query(SETTINGS).catch(async (error) => {
      await this.end();
      throw error;
    });
    return this;
  }
}

export function createPool(url: string, config: pg.PoolConfig): pg.Pool {
  return new pg.Pool({ Client, connectionString: url, idleTimeoutMillis: 60_000, ...config }).on("error", () => {});
}
