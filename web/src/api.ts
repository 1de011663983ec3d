import { signal } from "@preact/signals";

const given = new URLSearchParams(location.search).get("token");
if (given) localStorage.setItem("token", given);
if (location.search) history.replaceState(null, "", `/${location.hash}`);

export const connection = signal<"live" | "lost" | "locked">("live");

export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

type Query = Record<string, string>;
const token = () => localStorage.getItem("token") ?? "";

/** For what can't send a header: images and streams. */
export const addressOf = (path: string, query: Query = {}) =>
  `/api${path}?${new URLSearchParams({ ...query, token: token() })}`;

export const withPath = (route: string, path: string) =>
  `${route}?${new URLSearchParams({ path })}`;

export async function call<T = null>(method: string, path: string, body?: object): Promise<T> {
  const raw = body instanceof Blob;
  const response = await fetch(`/api${path}`, {
    method,
    headers: {
      Authorization: `Bearer ${token()}`,
      "Content-Type": raw ? "application/octet-stream" : "application/json",
      Prefer: "respond-async", // a long action answers at once, and is followed in the stream
    },
    body: raw ? body : JSON.stringify(body),
  }).catch(() => {
    throw new Refusal("The app isn't answering. Start `ralph app` again.", 0);
  });
  const answer = await response.json();
  if (response.status === 401) connection.value = "locked";
  if (!response.ok) throw new Refusal(answer.detail, response.status);
  return answer;
}

/** Follow a stream until the result is called. It reconnects, asking `address` afresh each time. */
export function follow(
  address: () => string,
  handlers: Record<string, (data: never) => void>,
  onLost?: () => void,
) {
  let source: EventSource | undefined;
  let timer: number | undefined;
  const close = () => {
    source?.close();
    clearTimeout(timer);
  };
  const open = () => {
    close();
    // A browser has six connections for all its tabs, so a hidden one gives its own back.
    if (document.hidden) return;
    source = new EventSource(address());
    for (const [name, handle] of Object.entries(handlers)) {
      source.addEventListener(name, (event) => handle(JSON.parse(event.data) as never));
    }
    source.onerror = () => {
      close();
      timer = setTimeout(open, 1000);
      onLost?.();
    };
  };
  open();
  document.addEventListener("visibilitychange", open);
  return () => {
    document.removeEventListener("visibilitychange", open);
    close();
  };
}
