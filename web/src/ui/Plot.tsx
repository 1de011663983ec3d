import { useState } from "preact/hooks";
import { number } from "../format";
import type { Series } from "../types";

type Point = Series["points"][number];

interface Props {
  title: string;
  points?: Point[];
  show?: (value: number) => string;
  none?: string;
  tone?: string;
}

export function Plot({ title, points = [], show = number, none, tone = "accent" }: Props) {
  const [pointed, setPointed] = useState<Point>();
  const [first, last] = [points[0], points.at(-1)];
  const most = points.reduce((most, [, value]) => Math.max(most, value), 0);
  const least = points.reduce((least, [, value]) => Math.min(least, value), 0);
  const span = Math.max((last?.[0] ?? 0) - (first?.[0] ?? 0), 1);
  const x = (point: Point) => ((point[0] - (first?.[0] ?? 0)) / span) * 100;
  const y = (point: Point) => 100 - ((point[1] - least) / (most - least || 1)) * 92;
  const zero = y([0, 0]);
  const line = points.map((point) => `${x(point).toFixed(2)},${y(point).toFixed(2)}`).join(" ");
  const shown = pointed ?? last;
  function point(event: PointerEvent) {
    const box = (event.currentTarget as Element).getBoundingClientRect();
    const at = ((event.clientX - box.left) / box.width) * 100;
    setPointed(points.reduce((a, b) => (Math.abs(x(b) - at) < Math.abs(x(a) - at) ? b : a)));
  }
  return (
    <figure class={`card plot ${tone}`} aria-label={title}>
      <figcaption>
        <span class="faint grow">{title}</span>
        {pointed && (
          <small>{pointed[0] ? `iteration ${number(pointed[0])}` : "at the start"}</small>
        )}
        {shown && <strong>{show(shown[1])}</strong>}
      </figcaption>
      {first && last && shown ? (
        <>
          <div class="area" onPointerMove={point} onPointerLeave={() => setPointed(undefined)}>
            <svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img">
              <title>{`${title}: from ${show(first[1])} to ${show(last[1])}`}</title>
              <polygon points={`0,${zero} ${line} ${x(last)},${zero}`} />
              <polyline points={line} />
            </svg>
            <span class="dot" style={{ left: `${x(shown)}%`, top: `${y(shown)}%` }} />
          </div>
          <div class="axis">
            <small>{first[0] ? `#${first[0]}` : "start"}</small>
            {last !== first && <small>#{last[0]}</small>}
          </div>
        </>
      ) : (
        <p class="area none">{none}</p>
      )}
    </figure>
  );
}
