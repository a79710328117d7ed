import { expect, test } from "vitest";
import { frameLabel, parseFrame } from "./frames";

test("a frame's name gives its place", () => {
  expect(parseFrame("my (1)/a.py(12): <lambda>")).toEqual({
    filename: "my (1)/a.py",
    line: 12,
    function: "<lambda>",
  });
  expect(parseFrame("<built-in function len>")).toBeNull();
});

test.each([
  ["torch\\nn\\linear.py(7): forward", "forward (linear.py:7)"],
  ["nn.Module: Linear_0", "Linear_0"],
  ["<built-in method item of Tensor object>", "item (built-in)"],
  ["<built-in function len>", "len (built-in)"],
  ["aten::mm", "aten::mm"],
])("%s reads %s", (name, label) => expect(frameLabel(name)).toBe(label));
