import { useUrlChoice } from "../state/url";
import { Select } from "./controls";

const SIZES = ["10", "5", "20", "50"] as const;
const OPTIONS = SIZES.toSorted((a, b) => Number(a) - Number(b)).map((value) => ({ value, label: value }));

/** How many items the page's rankings show. */
export function useTop(): number {
  return Number(useUrlChoice("top", SIZES)[0]);
}

export function TopPicker() {
  const [top, setTop] = useUrlChoice("top", SIZES);
  return <Select label="Top" value={top} options={OPTIONS} onChange={setTop} />;
}
