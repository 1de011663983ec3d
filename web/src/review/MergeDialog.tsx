import { call } from "../api";
import { count, number, taskName } from "../format";
import { begin } from "../longActions";
import { dialog, placeOf } from "../store";
import type { BranchReview, ChangedFile, LoopSummary } from "../types";
import { FormDialog } from "../ui/dialogs";
import { changesRoute } from "./ChangedFiles";
import { Totals } from "./FileCard";
import { StatusLetter } from "./FileTree";
import { unsentIn, versionsOf, viewedIn } from "./marks";

interface Props {
  loop: LoopSummary;
  review: BranchReview;
  files: ChangedFile[];
}

function cautionsOf({ loop, review: { tasks } }: Props) {
  const unsent = unsentIn(loop.id).length;
  const named = (words: string, some: typeof tasks) =>
    some.length > 0 && `${words}: ${some.map(({ task }) => taskName(task.id, "task")).join(", ")}.`;
  return [
    unsent > 0 && `${count(unsent, "comment")} not sent yet.`,
    named(
      "Done on the agent's word alone",
      tasks.filter(({ done, proof }) => done && proof?.level === "claimed"),
    ),
    named(
      "Not finished",
      tasks.filter(({ done }) => !done),
    ),
  ].filter((caution) => caution !== false);
}

function MergeDialog(props: Props) {
  const { loop, review, files } = props;
  const { into, whole } = review;
  const [viewed, cautions] = [viewedIn(loop.id), cautionsOf(props)];
  const seen = (file: ChangedFile) => viewed.has(versionsOf(file));
  return (
    <FormDialog
      title={`Merge ${loop.loop} into ${into}?`}
      text={`It is merged in ${placeOf(loop)} once the gates pass on the result. If git has the plan, its marks and the loop's notes are committed too. Your uncommitted changes stay as they are.`}
      action="Merge"
      submit={() => begin(loop, "merge", { shown: { into, whole } })}
    >
      <div class="card merged">
        <header class="row">
          <strong>{count(files.length, "file")}</strong>
          <Totals files={files} />
          <small>{number(files.filter(seen).length)} viewed</small>
        </header>
        <ul aria-label="Files to merge">
          {files.map((file) => (
            <li key={versionsOf(file)} class="row">
              <StatusLetter file={file} seen={seen(file)} />
              <span class="grow code">{file.path}</span>
              <Totals files={[file]} />
            </li>
          ))}
        </ul>
      </div>
      {cautions.length > 0 && (
        <ul class="bullets warning">
          {cautions.map((caution) => (
            <li key={caution}>{caution}</li>
          ))}
        </ul>
      )}
    </FormDialog>
  );
}

/** The question lists every file, wherever it is asked from, and only what it lists is merged. */
export async function merge(loop: LoopSummary) {
  const review = await call<BranchReview>("GET", `/loops/${loop.id}/review`);
  const { whole } = review;
  const files = whole ? await call<ChangedFile[]>("GET", changesRoute(loop.id, whole)) : [];
  dialog.value = <MergeDialog {...{ loop, review, files }} />;
}
