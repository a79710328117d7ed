const SHORT_ENOUGH = 48;
const NAMESPACES = /(?:\(anonymous namespace\)|\b[A-Za-z_]\w*)::/g;
/** In PyTorch's generic kernels, the template argument that says what the kernel does. */
const FUNCTOR = /\w*(?:Functor|_functor|_kernel_cuda|_kernel_impl|_kernel|Ops?)\w*/g;
const GENERIC = /^(?:gpu_kernel\w*|\w*UnaryFunctor|BinaryFunctor|ReduceOp|func_wrapper_t|TensorList\w*)$/;

/** A C++ kernel's name without return type, namespaces and parameters; other names are left alone. */
export function shortName(name: string): string {
  if (name.length <= SHORT_ENOUGH || !/^void |::.*[<(]|^\w+<.*\)$/.test(name)) return name;
  const plain = name
    .replace(/^std::enable_if<.*?>::type /, "")
    .replace(/^void /, "")
    .replace(NAMESPACES, "");
  const [, base, bracket, rest = ""] = plain.match(/^(\w+)([<(])(.*)$/s) ?? [];
  if (!base) return name;
  if (bracket === "(") return base;
  const template = rest.slice(0, closingBracket(rest));
  const functor = template.match(FUNCTOR)?.find((word) => !GENERIC.test(word));
  return `${base}<${functor ?? template}>`;
}

function closingBracket(text: string): number {
  let depth = 1;
  for (let i = 0; i < text.length; i++) {
    if (text[i] === "<") depth++;
    else if (text[i] === ">" && --depth === 0) return i;
  }
  return text.length;
}
