import { h, show } from "./dom.js";
import { iconButton } from "./icons.js";

const NEAR = 48;

/** A scrolling area that follows its content as it grows, until the person scrolls up. */
export function scroller(content) {
  let following = true;
  let top = 0;
  const onscroll = () => {
    const atEnd = area.scrollHeight - area.scrollTop - area.clientHeight < NEAR;
    // Content that grows also moves the end away, so only a move upwards counts as leaving it.
    if (atEnd || area.scrollTop < top) following = atEnd;
    top = area.scrollTop;
    show(latest, !following);
  };
  const follow = () => {
    following = true;
    area.scrollTop = area.scrollHeight;
    top = area.scrollTop;
    show(latest, false);
  };
  // What the person opens should stay under the pointer.
  const onclick = ({ target }) => target.closest("summary, .card-name") && (following = false);
  const area = h("div.scroll", { onscroll, onclick, tabindex: 0, role: "group", "aria-label": "Messages" }, content);
  const latest = iconButton("send", "Go to the latest message", follow);
  show(latest, false);
  const observer = new ResizeObserver(() => (following ? follow() : onscroll()));
  observer.observe(content);
  observer.observe(area);
  return {
    element: h("div.scroller", area, latest),
    follow,
    position: () => (following ? Infinity : top),
    scrollTo(position) {
      if (position === Infinity) return follow();
      following = false;
      top = area.scrollTop = position;
    },
  };
}
