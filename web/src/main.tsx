import { render } from "preact";
import { onKey } from "./commands";
import { announceEndings } from "./longActions";
import { connect, route } from "./store";
import { App } from "./views/App";
import "./styles/base.css";
import "./styles/parts.css";
import "./styles/views.css";
import "./styles/starting.css";

connect();
announceEndings();
if (route.value.tab === "files") import("./ui/codemirror"); // while the loops are on their way
addEventListener("keydown", onKey);
// A file dropped beside the files panel would otherwise replace the page.
for (const name of ["dragover", "drop"] as const) {
  addEventListener(name, (event) => {
    if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
  });
}
render(<App />, document.body);
