import { expect, test } from "vitest";
import { toCsv } from "./csv";

test("fields are quoted where needed, and unknown is empty", () => {
  expect(toCsv([["a,b", 'say "hi"', "x\ny", null, [1, 2]]])).toBe('"a,b","say ""hi""","x\ny",,"[1,2]"\r\n');
});

test("text never starts a formula, while negative numbers stay numbers", () => {
  expect(toCsv([["=1+1", "+a", "-b", "@c", " =d", -1.5]])).toBe("'=1+1,'+a,'-b,'@c,' =d,-1.5\r\n");
});
