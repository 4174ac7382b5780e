/**
 * @typedef {object} Scale
 * @property {(value: number) => number} share From 0 at the start of the axis to 1 at its end.
 * @property {number[]} ticks
 * @property {string} note What the axis's label must add.
 * @property {boolean[]} [closed] Whether its start and its end are at a limit, where marks may lie.
 */

/** @typedef {[least: number, most: number]} Limits What a quantity can be. */

/** Those of a loss, a perplexity, a speed or a size. @type {Limits} */
export const AMOUNT = [0, Infinity];

/** @type {(metric: string) => Limits} */
export const limitsOf = (metric) =>
  /\.acc(_norm)?(_skip)?(@\d+)?$/.test(metric) ? [0, 1] : AMOUNT;

/** @type {(value: number, limits: Limits) => number} */
export const within = (value, [least, most]) => Math.max(least, Math.min(most, value));

/** @param {number[]} values */
export const extent = (values) =>
  values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);

/**
 * @param {number[]} values
 * @param {(value: number) => number} transform
 * @param {number} padding A share of the values' range, added at each end.
 * @param {Limits} limits Of the transformed values.
 */
function spanning(values, transform, padding, limits = [-Infinity, Infinity]) {
  const finite = values.map(transform).filter(Number.isFinite);
  const [low, high] = (finite.length > 0 ? extent(finite) : [0, 1]).map((v) => within(v, limits));
  const isPoint = high - low <= 1e-9 * Math.abs(low);
  const room = isPoint ? Math.abs(low) / 10 || 1 : (high - low) * padding;
  const [start, end] = [within(low - room, limits), within(high + room, limits)];
  /** A value far off the axis stays at a distance that can be drawn. @param {number} value */
  const share = (value) => Math.max(-50, Math.min(50, (transform(value) - start) / (end - start)));
  return { start, end, share, closed: [start === limits[0], end === limits[1]] };
}

/** Multiples of 1, 2 or 5 times a power of ten. @type {(low: number, high: number) => number[]} */
const roundTicks = (low, high) => {
  const rough = (high - low) / 6;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(low / step);
  const last = Math.floor(high / step + 1e-9);
  return Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step);
};

/** Leaves out those that crowd an earlier one. @type {(ticks: number[], share: Scale["share"]) => number[]} */
const spaced = (ticks, share) => {
  /** @type {number[]} */
  const kept = [];
  for (const tick of ticks) {
    const isInside = share(tick) >= 0 && share(tick) <= 1;
    if (isInside && kept.every((k) => Math.abs(share(k) - share(tick)) > 0.12)) kept.push(tick);
  }
  return kept;
};

/** @type {(low: number, high: number) => number[]} */
const powersOfTen = (low, high) =>
  Array.from(
    { length: Math.ceil(high) - Math.floor(low) + 1 },
    (_, i) => 10 ** (Math.floor(low) + i),
  );

/** @type {(values: number[], padding?: number, limits?: Limits) => Scale} */
export const linearScale = (values, padding = 0.07, limits = undefined) => {
  const { start, end, share, closed } = spanning(values, (value) => value, padding, limits);
  return { share, closed, ticks: roundTicks(start, end), note: "" };
};

/** @type {(values: number[], ticks?: number[], most?: number) => Scale} */
export const logScale = (values, ticks, most = Infinity) => {
  const positive = values.filter((value) => value > 0);
  /** @param {number} value */
  const log = (value) => Math.log10(Math.max(value, 1e-300));
  const { start, end, share, closed } = spanning(positive, log, 0.07, [-Infinity, log(most)]);
  const powers = powersOfTen(start, end);
  const factors = end - start < 2.5 ? [1, 2, 5] : [1];
  const round = factors.flatMap((factor) => powers.map((power) => power * factor));
  return { share, closed, ticks: spaced(ticks ?? round, share), note: " (log scale)" };
};

/** Linear within about `unit` of zero, logarithmic beyond. @type {(values: number[], unit: number) => Scale} */
export const signedLogScale = (values, unit) => {
  const { share } = spanning(values, (value) => Math.asinh(value / unit), 0.05);
  const largest = extent([unit, ...values.map(Math.abs).filter(Number.isFinite)])[1];
  const powers = powersOfTen(Math.log10(unit), Math.log10(largest));
  // Without these, the largest values could lie far beyond the last tick.
  const outermost = [5, 2].map((factor) => factor * 10 ** Math.floor(Math.log10(largest)));
  const ticks = spaced([0, ...[...powers, ...outermost].flatMap((tick) => [tick, -tick])], share);
  return { share, ticks, note: " (signed log scale)" };
};

/** Logarithmic where `centres` span over a factor of ten. @type {(centres: number[], ends: number[], limits: Limits) => Scale} */
export const fittingScale = (centres, ends, limits) => {
  const [low, high] = extent(centres);
  if (!(low > 0 && high > 10 * low)) return linearScale([...centres, ...ends], undefined, limits);
  return logScale([...centres, ...ends.filter((end) => end > low / 10)], undefined, limits[1]);
};

/** Around zero, so that one broken cell does not flatten the rest. @type {(centres: number[], ends: number[]) => Scale} */
export const differenceScale = (centres, ends) => {
  const sizes = [...centres, ...ends]
    .map(Math.abs)
    .filter(Boolean)
    .sort((a, b) => a - b);
  const typical = sizes[(sizes.length - 1) >> 1];
  const all = [0, ...centres, ...ends];
  return centres.some((centre) => Math.abs(centre) > 25 * typical)
    ? signedLogScale(all, typical)
    : linearScale(all);
};

/** With a tick at each of a few settings. Logarithmic, and linear near a setting of zero. @type {(values: number[]) => Scale} */
export const settingScale = (values) => {
  const rising = [...new Set(values)].sort((a, b) => a - b);
  const ticks = rising.map((value) => (value < 1e4 ? value : +value.toPrecision(2)));
  if (rising[0] > 0) return logScale([...rising, ...ticks], ticks);
  const { share } = spanning(rising, (value) => Math.asinh((2 * value) / (rising[1] ?? 1)), 0.07);
  return { share, ticks: spaced(ticks, share), note: " (log scale, and 0)" };
};

/** Up to the last layer, with whole ticks. @type {(layers: number, first?: number) => Scale} */
export const layerScale = (layers, first = 1) => {
  const { share, ticks } = linearScale([first - 0.5, layers + 0.5], 0);
  return { share, ticks: spaced([first, ...ticks.filter(Number.isInteger)], share), note: "" };
};
