import { afterEach, expect, test, vi } from "vitest";
import { apiUrl, getJson } from "./client";

function serve(...responses: Response[]): string[] {
  const urls: string[] = [];
  vi.stubGlobal("fetch", async (url: string) => {
    urls.push(url);
    return responses.shift() ?? Promise.reject(new TypeError("Failed to fetch"));
  });
  return urls;
}

afterEach(() => vi.unstubAllGlobals());

test("URLs are relative, and leave out what is not set", () => {
  expect(apiUrl("kernels", { run: "a&b", worker: undefined, step: null, top: 0 })).toBe(
    "kernels?run=a%26b&top=0",
  );
});

test("it polls while the profile loads, and asks for a retry only once", async () => {
  const loading = { file: "a.json", progress: 0.5, done: 0, total: 1 };
  const urls = serve(Response.json({ loading }, { status: 202 }), Response.json({ answer: "done" }));
  const onProgress = vi.fn();
  expect(await getJson("overview", {}, { onProgress, retry: true })).toEqual({ answer: "done" });
  expect(onProgress.mock.calls).toEqual([[loading]]);
  expect(urls).toEqual(["overview?retry=1", "overview"]);
});

test("failures say what happened", async () => {
  serve(
    Response.json({ error: "a.json: cut off" }, { status: 422 }),
    new Response("<html>", { status: 502 }),
  );
  await expect(getJson("overview")).rejects.toMatchObject({ message: "a.json: cut off", status: 422 });
  await expect(getJson("overview")).rejects.toThrow("The server answered 502.");
  await expect(getJson("overview")).rejects.toThrow("TensorBoard does not answer");
});
