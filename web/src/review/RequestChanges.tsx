import type { BranchReview, LoopSummary } from "../types";
export function requestChanges(_loop: LoopSummary, _review: BranchReview) {}
