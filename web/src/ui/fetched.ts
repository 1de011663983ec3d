import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { call, connection } from "../api";
import { messageOf } from "../store";

/** What `path` answers, asked again when `revision` changes, one request at a time. */
export function useFetched<T>(path: string | null, revision = "") {
  const [got, setGot] = useState<{ path: string; data?: T; error?: string }>();
  const queue = useRef({ path, last: Promise.resolve() });
  const wanted = connection.value === "live" ? `${revision}.` : "";
  // A plain effect would wait for the next frame, and one answer often leads to another request.
  useLayoutEffect(() => {
    if (!path || !wanted) return;
    let current = true;
    if (queue.current.path !== path) queue.current = { path, last: Promise.resolve() };
    const mine = queue.current;
    mine.last = mine.last.then(async () => {
      if (!current) return;
      const answer = await call<T>("GET", path).then(
        (data) => ({ data }),
        (fault) => ({ error: messageOf(fault) }),
      );
      if (queue.current === mine) setGot({ path, ...answer });
    });
    return () => {
      current = false;
    };
  }, [path, wanted]);
  return got?.path === path ? got : { data: undefined, error: undefined };
}
