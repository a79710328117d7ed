/** TensorBoard's window, which owns the address bar and the theme; our own if the frame stands alone. */
export function hostWindow(): Window {
  try {
    return window.parent.document ? window.parent : window;
  } catch {
    return window;
  }
}
