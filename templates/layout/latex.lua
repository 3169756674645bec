-- LaTeX, with the commands of page.tex.

local shared = require("shared")
local ALIGNMENTS, LINE, splice = shared.ALIGNMENTS, shared.LINE, shared.splice
local rows_of, shares_of, has_fractions = shared.rows_of, shared.shares_of, shared.has_fractions
local caption_of = shared.caption_of

local latex = {}

local SIGNS = {
  ["\\"] = "\\textbackslash{}", ["^"] = "\\textasciicircum{}", ["~"] = "\\textasciitilde{}", ["-"] = "-{}",
  ["<"] = "\\textless{}", [">"] = "\\textgreater{}", ["|"] = "\\textbar{}", ["'"] = "\\textquotesingle{}",
  ['"'] = "\\textquotedbl{}", ["`"] = "\\textasciigrave{}", ["["] = "{[}", ["]"] = "{]}", ["*"] = "{*}",
  ["\u{a0}"] = "~", ["\u{202f}"] = "\\,", ["⁻"] = "\\textsuperscript{\\ensuremath{-}}", ["−"] = "\\ensuremath{-}",
  ["/"] = "/\\allowbreak{}", ["\u{ad}"] = "\\-", ["\u{200b}"] = "\\allowbreak{}", ["\u{200c}"] = "{}",
  ["‐"] = "-{}", ["‑"] = "\\mbox{-}", ["⁄"] = "/", ["⁺"] = "\\textsuperscript{+}",
  ["′"] = "\\ensuremath{{}'}", ["″"] = "\\ensuremath{{}''}",
  ["Ĳ"] = "IJ", ["ĳ"] = "ij", ["™"] = "\\textrm{™}", -- the typewriter font lacks these
}
for sign in ("#$%&_{}"):gmatch(".") do SIGNS[sign] = "\\" .. sign end
for digit = 0, 9 do
  SIGNS[pandoc.text.sub("⁰¹²³⁴⁵⁶⁷⁸⁹", digit + 1, digit + 1)] = "\\textsuperscript{" .. digit .. "}"
  SIGNS[utf8.char(0x2080 + digit)] = "\\textsubscript{" .. digit .. "}"
end
-- TeX's text fonts have no Greek, and few signs of mathematics.
for sign, name in ([[α alpha β beta γ gamma δ delta ε varepsilon ζ zeta η eta θ theta ι iota κ kappa λ lambda μ mu
  ν nu ξ xi π pi ρ rho ς varsigma σ sigma τ tau υ upsilon φ varphi χ chi ψ psi ω omega Γ Gamma Δ Delta Θ Theta
  Λ Lambda Ξ Xi Π Pi Σ Sigma Υ Upsilon Φ Phi Ψ Psi Ω Omega ≤ leq ≥ geq ≠ neq ≈ approx ∞ infty → rightarrow
  ← leftarrow √ surd ∼ sim ∈ in ⋅ cdot ∗ ast ⩽ leqslant ⩾ geqslant ϑ vartheta ϕ phi ϵ epsilon ∆ Delta ℓ ell
  ↑ uparrow ↓ downarrow ↔ leftrightarrow ⇒ Rightarrow ∝ propto ≡ equiv ≪ ll ≫ gg ∣ mid ∑ Sigma ∂ partial
  ✓ checkmark ]]):gmatch("([\128-\255]+) ([A-Za-z]+)") do
  SIGNS[sign] = "\\ensuremath{\\" .. name .. "}"
end
for sign, twin in ("ΑA ΒB ΕE ΖZ ΗH ΙI ΚK ΜM ΝN ΟO ΡP ΤT ΧX οo"):gmatch("([\128-\255]+)([A-Za-z])") do
  SIGNS[sign] = ("\\greekletter{%s}{%s}"):format(sign, twin)
end

-- Whether every engine sets this as it is: Latin-1, most of Latin Extended-A, and common punctuation.
local function is_native(sign)
  if utf8.codepoint(sign) < 0x180 then return not ("ĦħĸĿŀŉŦŧſ"):find(sign, 1, true) end
  return ("ȘșȚț–—‘’‚“”„‹›…•†‡‰€№"):find(sign, 1, true)
end

local function latex_text(text)
  return (text:gsub(",,", ",\u{200c},"):gsub(utf8.charpattern, function(sign)
    return SIGNS[sign] or is_native(sign) and sign or "\\otherscript{" .. sign .. "}"
  end))
end

local function latex_math(formula)
  return (formula:gsub("[\194-\244][\128-\191]+", function(sign) return "{\\text{" .. latex_text(sign) .. "}}" end))
end

latex.text = {
  Math = function(formula) return pandoc.Math(formula.mathtype, latex_math(formula.text)) end,
  Str = function(str) return pandoc.RawInline("latex", latex_text(str.text)) end,
  Code = function(code) return pandoc.RawInline("latex", "\\texttt{" .. latex_text(code.text) .. "}") end,
  CodeBlock = function(code)
    local lines = latex_text(code.text):gsub(" ", "\\ "):gsub("\n", "\\par\n\\leavevmode ")
    return pandoc.RawBlock("latex", "\\begin{typed}\n\\leavevmode " .. lines .. "\n\\end{typed}")
  end,
}

-- The contents follow the first section, which has what a reader needs first.
function latex.heading(header, number)
  if number == "2" then return { pandoc.RawBlock("latex", "{\\setlength\\parskip{0pt}\\tableofcontents}"), header } end
  return header
end

function latex.equation(id, number, formula)
  local tag = id and ("\\tag{%s}\\label{%s}"):format(number, id) or ""
  local fitted = "\\fitted{" .. latex_math(formula.text) .. "}"
  return pandoc.RawBlock("latex", "\\begin{equation*}" .. fitted .. tag .. "\\end{equation*}")
end

function latex.table(id, number, caption, tbl, note)
  local rows, columns = rows_of(tbl), ""
  local shares, scale, fits = shares_of(tbl, LINE - 6)
  local is_short = not shared.is_long(rows, 11)
  for i, share in ipairs(shares) do
    local align = ALIGNMENTS[tbl.colspecs[i][1]]:sub(1, 1)
    columns = columns .. (fits and align or ("%s{%.3f}"):format(align:upper(), share - 0.0005))
  end
  local opening = ("\\begin{reporttable}{%s}{%.1f}{%d}{"):format(id, 9 * scale, has_fractions(tbl) and 18 or 12)
  local inlines = splice("latex", opening, caption_of("Table", number, caption), "}{" .. columns .. "}\\toprule\n")
  for r, row in ipairs(rows) do
    for i, cell in ipairs(row) do
      inlines:extend(splice("latex", i > 1 and " & " or "", r == 1 and { pandoc.Strong(cell) } or cell))
    end
    local ending = r == 1 and "\\\\ \\midrule\\endhead" or (is_short or r == #rows) and "\\\\*" or "\\\\"
    inlines:extend(splice("latex", " " .. ending .. "\n"))
  end
  inlines:extend(splice("latex", "\\bottomrule\\end{reporttable}"))
  return pandoc.Para(inlines .. (note and splice("latex", "\\tablenote{", note, "}") or {}))
end

function latex.signatures(statement, tbl)
  local columns = ("|S{%s}|"):format(table.concat(shared.SIGNATURE_SHARES, "}|S{"))
  local inlines = splice("latex", "\\begin{signatures}{", statement, "}{" .. columns .. "}\\hline\n")
  for r, row in ipairs(rows_of(tbl)) do
    for i, cell in ipairs(row) do
      inlines:extend(splice("latex", i > 1 and " & " or "", r == 1 and { pandoc.Strong(cell) } or cell))
    end
    inlines:extend(splice("latex", r > 1 and "\\rule{0pt}{1.3cm}" or "", " \\\\ \\hline\n"))
  end
  return pandoc.Para(inlines .. splice("latex", "\\end{signatures}"))
end

function latex.figure(id, number, caption, image)
  local opening = ("\\reportfigure{%s}{%s}{%s}{"):format(id, image.attributes.width, image.src)
  return pandoc.Para(splice("latex", opening, caption_of("Figure", number, caption), "}"))
end

return latex
