import { el } from "./dom.js";

/** @param {CommentData[]} comments */
export function commentsView(comments) {
  return comments.map(({ lines, author, date }) =>
    el(
      "blockquote",
      "comment",
      el("p", "", lines.join("\n")),
      el("footer", "", [author, date].filter(Boolean).join(", ")),
    ),
  );
}
