// Light or dark: as the address says, or else as the system is.
import { amend, value } from "./state.js";

const darkness = matchMedia("(prefers-color-scheme: dark)");
const { classList } = document.documentElement;

export function applyTheme() {
  const isDark = value("theme") === null ? darkness.matches : value("theme") === "dark";
  if (isDark === classList.contains("dark")) return;
  classList.toggle("dark", isDark);
  dispatchEvent(new Event("themechange"));
}

export function switchTheme() {
  amend({ theme: classList.contains("dark") ? "light" : "dark" });
  applyTheme();
}

darkness.addEventListener("change", applyTheme);
