/** The request that puts `fields` to /predict, about `{ dataset }` or about an upload. */
export function prediction({ dataset, file, query }, fields) {
  if (dataset) return { path: "predict", json: { ...fields, dataset } };
  return { path: "predict", query: { ...fields, ...query }, file };
}
