import {
  FileText,
  GitBranch,
  GitMerge,
  GitPullRequestArrow,
  MessageSquareDiff,
  RefreshCw,
} from "lucide-preact";
import { pullRequest, sync } from "../actions";
import { addressOf } from "../api";
import { count } from "../format";
import { ended, underWay } from "../longActions";
import type { BranchReview, LoopSummary, Mergeability } from "../types";
import { Badge, Button } from "../ui/basics";
import { useFetched } from "../ui/fetched";
import { merge } from "./MergeDialog";
import { unsentIn } from "./marks";
import { requestChanges } from "./RequestChanges";

/** Under the policy of the server's own answers, the report's pictures would be blocked. */
export async function openReport(loop: LoopSummary) {
  const tab = window.open();
  const response = await fetch(addressOf(`/loops/${loop.id}/report`));
  if (!response.ok) {
    tab?.close();
    throw new Error((await response.json()).detail);
  }
  const href = URL.createObjectURL(await response.blob());
  if (!tab) {
    const download = `${loop.loop}.html`; // the desktop window has no tabs
    return Object.assign(document.createElement("a"), { href, download }).click();
  }
  tab.opener = null;
  tab.location.href = href;
}

function Mergeable({ loop, standing }: { loop: LoopSummary; standing: Mergeability }) {
  const { conflicts } = standing;
  if (conflicts.length) {
    return <Badge kind="blocked">Conflicts in {count(conflicts.length, "file")}</Badge>;
  }
  if (loop.status === "running") return <Badge kind="idle">Can merge once the run ends</Badge>;
  return <Badge kind="complete">Can merge</Badge>;
}

interface Props {
  loop: LoopSummary;
  review: BranchReview;
  task?: string; // that is being reviewed
}

export function Head({ loop, review, task }: Props) {
  const { data: standing, error } = useFetched<Mergeability>(
    `/loops/${loop.id}/mergeability`,
    `${loop.revision} ${ended.value}`,
  );
  const comments = unsentIn(loop.id).length;
  const busy = loop.status === "running" || !!underWay(loop);
  const [conflicts, syncWith] = [standing?.conflicts ?? [], standing?.sync_with];
  return (
    <header class="review-head">
      <div class="row wrap grow target">
        <GitBranch size={15} class="faint" />
        <span class="clip">
          <code>{review.branch}</code> into <code>{review.into}</code>
        </span>
        {standing && (
          <span class="row">
            <span class="faint">
              {standing.behind ? `${count(standing.behind, "commit")} behind` : "Up to date"}
            </span>
            <Mergeable loop={loop} standing={standing} />
          </span>
        )}
        {error && <span class="bad">{error}</span>}
      </div>
      <div class="row wrap">
        <Button label="Report" icon={FileText} look="quiet" onClick={() => openReport(loop)} />
        <Button
          label={syncWith && syncWith !== review.into ? `Sync with ${syncWith}` : "Sync"}
          icon={RefreshCw}
          disabled={busy || !syncWith}
          onClick={() => sync(loop)}
        />
        <Button
          label="Open pull request"
          icon={GitPullRequestArrow}
          disabled={busy}
          onClick={() => pullRequest(loop)}
        />
        <span class="counted">
          <Button
            label="Request changes"
            icon={MessageSquareDiff}
            look={comments ? "primary" : undefined}
            onClick={() => requestChanges(loop, review.tasks, task)}
          />
          {comments > 0 && (
            <span class="pill" title={`${count(comments, "comment")} not sent yet`}>
              {comments}
            </span>
          )}
        </span>
        <Button
          label="Merge"
          icon={GitMerge}
          look={comments ? undefined : "primary"}
          disabled={busy || conflicts.length > 0}
          onClick={() => merge(loop)}
        />
      </div>
      {conflicts.length > 0 && (
        <p class="said faint conflicts">
          Both sides changed the same lines in {conflicts.slice(0, 10).join(", ")}
          {conflicts.length > 10 && " and more"}.{" "}
          {syncWith === review.into && "Sync makes resolving that the loop's next task."}
        </p>
      )}
    </header>
  );
}
