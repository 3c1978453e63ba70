// Panning and zooming.

const MARGIN = 36;
const READABLE = 0.7;

export function camera(frame, scene) {
  let [x, y, scale] = [0, 0, 1];
  let drag = null;
  let isSteered = false;

  function move(...position) {
    [x, y, scale] = position;
    scene.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  function zoom(factor, aroundX = frame.clientWidth / 2, aroundY = frame.clientHeight / 2) {
    isSteered = true;
    const by = Math.min(2.5, Math.max(0.1, scale * factor)) / scale;
    move(aroundX - (aroundX - x) * by, aroundY - (aroundY - y) * by, scale * by);
  }

  /** Show as much of a drawing as stays readable, and at least the `box`, or else its start. */
  function fit({ width, height, boxes, first }, box = boxes.get(first), least = READABLE) {
    isSteered = false;
    const [room, tall] = [frame.clientWidth - 2 * MARGIN, frame.clientHeight - 3 * MARGIN];
    const by = Math.max(Math.min(1.1, room / width, tall / height), least);
    const start = (space, length, wanted) =>
      length <= space + 1
        ? (space - length) / 2
        : Math.min(0, Math.max(space - length, space / 2 - wanted));
    move(
      MARGIN + start(room, width * by, (box?.x ?? 0) * by),
      MARGIN + start(tall, height * by, (box?.y ?? 0) * by),
      by,
    );
  }

  /** Pan as little as it takes to see a box. */
  function reveal(box) {
    const shift = (middle, half, space) =>
      Math.max(0, MARGIN - (middle - half)) - Math.max(0, middle + half + MARGIN - space);
    move(
      x + shift(x + box.x * scale, (box.width / 2) * scale, frame.clientWidth),
      y + shift(y + box.y * scale, box.height * scale, frame.clientHeight),
      scale,
    );
  }

  /** Adapt to a new size or a new box, and keep any view that the user chose. */
  function settle(drawing, box) {
    if (!isSteered) fit(drawing, box);
    else if (box) reveal(box);
  }

  frame.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const { left, top } = frame.getBoundingClientRect();
      const speed = event.deltaMode || event.ctrlKey ? 0.01 : 0.0015;
      zoom(Math.exp(-event.deltaY * speed), event.clientX - left, event.clientY - top);
    },
    { passive: false },
  );
  frame.addEventListener("pointerdown", (event) => {
    if (event.button || event.target.closest("a")) return;
    drag = [event.clientX - x, event.clientY - y];
    frame.setPointerCapture(event.pointerId);
  });
  frame.addEventListener("pointermove", (event) => {
    if (!drag) return;
    isSteered = true;
    move(event.clientX - drag[0], event.clientY - drag[1], scale);
  });
  frame.addEventListener("lostpointercapture", () => (drag = null));
  return { zoom, fit, reveal, settle };
}
