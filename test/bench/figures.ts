export const median = (values) => values.toSorted((one, other) => one - other)[Math.floor(values.length / 2)];

export const ms = (value) => `${value.toFixed(value < 10 ? 2 : 0)} ms`;
export const megabytes = (bytes) => `${(bytes / 2 ** 20).toFixed(0)} MB`;

/** How long `work` takes, in milliseconds. */
export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** A finding for `report`: one time against another, which it may be `atMost` times. */
export function ratio(measure, time, base, atMost) {
  return {
    measure,
    result: `${(time / base).toFixed(2)}×`,
    from: `${ms(time)} against ${ms(base)}`,
    target: atMost && `${atMost}×`,
    met: time / base <= atMost,
  };
}
