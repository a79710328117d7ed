/** Everything that a view may use from the shell. */
export { ApiError, apiUrl, getJson, type Params, type Progress, request } from "./api/client";
export { rowCount } from "./api/cuts";
export { type Query, useApi, useClient } from "./api/useApi";
export { useMatching, usePage, useRanked } from "./api/useRows";
export { type Bar, BarList, Legend, SplitBar } from "./components/chart/bars";
export { CauseBar } from "./components/chart/CauseBar";
export { Chart, type ChartInstance, type ChartOption } from "./components/chart/Chart";
export {
  RowColumns,
  type RowSeries,
  StackedColumns,
} from "./components/chart/StackedColumns";
export { type TooltipRow, tooltip } from "./components/chart/tooltip";
export { Checkbox, SearchBox, Segmented, Select } from "./components/controls";
export { FlameGraph } from "./components/FlameGraph";
export { FrameLink, openInEditor } from "./components/FrameLink";
export { Hint } from "./components/Hint";
export {
  Answer,
  Badge,
  Category,
  CauseName,
  Columns,
  Facts,
  MeanNote,
  Section,
  Swatch,
  Tile,
  Tiles,
} from "./components/layout";
export { openTrace, TraceLink, type TracePlace, ViewLink } from "./components/links";
export { Name } from "./components/Name";
export { MOST_OPTIONS, Picker } from "./components/Picker";
export { RoleName } from "./components/RoleName";
export { Slot } from "./components/Slot";
export { StepPicker } from "./components/StepPicker";
export { Empty, Failure, Loaded, Loading, NoDeviceWork, Warnings } from "./components/status";
export { TopPicker, useTop } from "./components/TopPicker";
export { type Column, knownColumns } from "./components/table/columns";
export { useTableState } from "./components/table/state";
export { Table } from "./components/table/Table";
export { type Cause, causeOf, devicePartOf } from "./lib/causes";
export { download } from "./lib/download";
export { type Format, label, plural, signed, trimZeros, UNKNOWN } from "./lib/format";
export { frameLabel, sameFunction } from "./lib/frames";
export { displayName } from "./lib/names";
export { CATEGORIES, type Colors, type Hue, hashOf, textOn } from "./lib/palette";
export { ROLE_NAMES, ROLES } from "./lib/roles";
export { matcher } from "./lib/search";
export { type NoProps, panel, type View, type ViewName } from "./registry";
export type { UrlPatch } from "./state/hash";
export {
  runLabel,
  spanLabel,
  useHasDetailed,
  useRevision,
  useRuns,
  useSelection,
} from "./state/selection";
export { isStage, stepLabel, useMeanFormat, useStepCount, WHOLE } from "./state/steps";
export { useColors } from "./state/theme";
export { useFormat } from "./state/unit";
export { getUrl, openView, setUrl, useUrlChoice, useUrlState, useUrlValue } from "./state/url";
