import { useMemo, useState } from "preact/hooks";
import type { Page } from "../generated/paging";
import { fieldOf, sortRows } from "../lib/rows";
import type { Params } from "./client";
import { cutOf } from "./cuts";
import { type Query, useApi } from "./useApi";

export type RowPage<Row> = Omit<Page, "rows"> & { rows: Row[] };

/** Only the rows that have this text in this field, or without a text, in which the field is known. */
export type Where = readonly [field: string, text?: string];

/** As `ListOptions` in web/paging.py has them. */
export interface ListOptions {
  sort?: string;
  search?: string;
  fields?: string;
  where?: Where;
  offset?: number;
  limit?: number;
  bins?: number;
  csv?: string;
}

export function listParams(list: string, { where, ...options }: ListOptions): Params {
  const all = Object.entries({ ...options, where: where?.join("=") });
  return { list, ...Object.fromEntries(all.map(([key, value]) => [`list_${key}`, value])) };
}

/** A page of a list that the server has cut. Of any other list, it asks nothing. */
export function usePage<Row>(rows: readonly Row[], options: ListOptions): Query<RowPage<Row>> {
  const cut = cutOf(rows);
  return useApi(cut?.route ?? null, cut && { ...cut.params, ...listParams(cut.list, options) });
}

const NONE: never[] = [];

/** For a `Picker`'s options: a whole list as it is, and of a cut one, the rows whose name matches what is typed. */
export function useMatching<Row>(head: readonly Row[] | undefined, limit: number) {
  const [search, onFilter] = useState<string | null>(null);
  const page = usePage(search === null ? NONE : (head ?? NONE), { search: search ?? "", limit }).data;
  return { rows: page?.rows ?? head, unlisted: page && page.total - page.rows.length, onFilter };
}

const holds = (row: unknown, [field, text]: Where) =>
  text === undefined ? fieldOf(row, field) != null : fieldOf(row, field) === text;

export function rowsWhere<Row>(rows: readonly Row[], where?: Where) {
  return where ? rows.filter((row) => holds(row, where)) : rows;
}

/** The first rows in an order ("-total_us"), and the sum of that field, whether or not the list is cut. */
export function useRanked<Row>(rows: readonly Row[], sort: string, limit: number, where?: Where) {
  const query = usePage(rows, { sort, limit, where });
  const local = useMemo(() => {
    const value = (row: Row) => fieldOf(row, sort.replace(/^-/, ""));
    const all = sortRows(rowsWhere(rows, where), value, sort.startsWith("-"));
    return { rows: all.slice(0, limit), sum: all.reduce((sum, row) => sum + Number(value(row) ?? 0), 0) };
  }, [rows, sort, limit, where?.join("=")]);
  return (cutOf(rows) ? query : { ...query, data: local }) as Query<Pick<RowPage<Row>, "rows" | "sum">>;
}
