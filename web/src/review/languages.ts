// Syntax colours, by a file's name. The stream modes are small, so all are in one bundle.

import { json } from "@codemirror/lang-json";
import { markdownLanguage } from "@codemirror/lang-markdown";
import {
  HighlightStyle,
  StreamLanguage,
  type StreamParser,
  syntaxHighlighting,
} from "@codemirror/language";
import { c, cpp, csharp, dart, java, kotlin, scala } from "@codemirror/legacy-modes/mode/clike";
import { css, sCSS } from "@codemirror/legacy-modes/mode/css";
import { dockerFile } from "@codemirror/legacy-modes/mode/dockerfile";
import { go } from "@codemirror/legacy-modes/mode/go";
import { javascript, typescript } from "@codemirror/legacy-modes/mode/javascript";
import { lua } from "@codemirror/legacy-modes/mode/lua";
import { properties } from "@codemirror/legacy-modes/mode/properties";
import { python } from "@codemirror/legacy-modes/mode/python";
import { ruby } from "@codemirror/legacy-modes/mode/ruby";
import { rust } from "@codemirror/legacy-modes/mode/rust";
import { shell } from "@codemirror/legacy-modes/mode/shell";
import { standardSQL } from "@codemirror/legacy-modes/mode/sql";
import { swift } from "@codemirror/legacy-modes/mode/swift";
import { toml } from "@codemirror/legacy-modes/mode/toml";
import { html, xml } from "@codemirror/legacy-modes/mode/xml";
import { yaml } from "@codemirror/legacy-modes/mode/yaml";
import type { Extension } from "@codemirror/state";
import { tags } from "@lezer/highlight";
import { lastPart } from "../format";

const MODES: [string, StreamParser<unknown>][] = [
  ["py pyi", python],
  ["js jsx mjs cjs", javascript],
  ["ts tsx mts cts", typescript],
  ["go", go],
  ["rs", rust],
  ["rb rake gemfile", ruby],
  ["java", java],
  ["kt kts", kotlin],
  ["scala", scala],
  ["cs", csharp],
  ["c h", c],
  ["cc cpp cxx hpp", cpp],
  ["dart", dart],
  ["swift", swift],
  ["lua", lua],
  ["sh bash zsh", shell],
  ["sql", standardSQL],
  ["css", css],
  ["scss", sCSS],
  ["html htm vue svelte", html],
  ["xml svg", xml],
  ["yml yaml", yaml],
  ["toml", toml],
  ["ini cfg properties", properties],
  ["dockerfile", dockerFile],
];

const colours = HighlightStyle.define([
  { tag: [tags.keyword, tags.tagName], class: "code-keyword" },
  { tag: [tags.string, tags.regexp, tags.monospace], class: "code-string" },
  { tag: [tags.number, tags.atom, tags.bool, tags.null], class: "code-value" },
  { tag: [tags.definition(tags.variableName), tags.typeName, tags.heading], class: "code-name" },
  { tag: [tags.comment, tags.meta], class: "faint" },
]);

export function syntaxColours(path: string): Extension {
  const ending = lastPart(path).split(".").at(-1)?.toLowerCase() ?? "";
  const mode = MODES.find(([endings]) => endings.split(" ").includes(ending))?.[1];
  const own = ending === "json" ? json() : ending === "md" ? markdownLanguage : [];
  return [mode ? StreamLanguage.define(mode) : own, syntaxHighlighting(colours)];
}
