import { count } from "../format";
import type { ChangedFile, CommitRange } from "../types";
import { Notice } from "../ui/basics";
import { useFetched } from "../ui/fetched";
import { FileCard, Totals } from "./FileCard";
import { versionsOf } from "./marks";

export const changesRoute = (loop: string, { base, commit }: CommitRange) =>
  `/loops/${loop}/changes?${new URLSearchParams({ base, commit })}`;

export const useChangedFiles = (loop: string, range?: CommitRange | null) =>
  useFetched<ChangedFile[]>(range ? changesRoute(loop, range) : null);

interface Props {
  loop: string;
  range: CommitRange;
  files: ReturnType<typeof useChangedFiles>;
}

/** Every file that a candidate changes, to read only. */
export function ChangedFiles({ loop, range, files: { data, error } }: Props) {
  if (!data) return error ? <Notice tone="bad" text={error} /> : null;
  return (
    <div class="stack">
      <h3 class="label row">
        {count(data.length, "changed file")} <Totals files={data} />
      </h3>
      {data.map((file) => (
        <FileCard key={versionsOf(file)} loop={loop} range={range} file={file} />
      ))}
    </div>
  );
}
