const MINUTE = 60_000;
const UNITS = [["d", 24 * 60 * MINUTE], ["h", 60 * MINUTE], ["min", MINUTE], ["s", 1000]];

/** The two largest units, such as "5 h 12 min". */
function span(millis) {
  const parts = [];
  for (const [name, length] of UNITS) {
    if (parts.length || millis >= length) parts.push(`${Math.floor(millis / length)} ${name}`);
    millis %= length;
  }
  return parts.slice(0, 2).join(" ");
}

function countDown(timer) {
  // From the server's figure, because the visitor's clock may be wrong.
  const end = Date.now() + Number(timer.dataset.wait);
  const tick = () => {
    const left = Math.ceil((end - Date.now()) / 1000) * 1000;
    if (left > 0) {
      timer.textContent = span(left);
      setTimeout(tick, 1000);
    } else {
      document.getElementById("summary").hidden = true;
      document.getElementById("renewed").hidden = false;
    }
  };
  tick();
}

document.querySelectorAll("#countdown").forEach(countDown);
