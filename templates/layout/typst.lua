-- Typst, as calls of the functions in page.typ.

local shared = require("shared")
local ALIGNMENTS, LINE, splice = shared.ALIGNMENTS, shared.LINE, shared.splice
local rows_of, shares_of, has_fractions = shared.rows_of, shared.shares_of, shared.has_fractions
local caption_of = shared.caption_of

local typst = {}

function typst.heading(header, number)
  local opening = ("#heading(level: %d, numbering: (..) => %q)["):format(header.level, number)
  if number == "2" then opening = "#report-contents\n" .. opening end
  return pandoc.Para(splice("typst", opening, header.content, "] <" .. header.identifier .. ">"))
end

function typst.equation(id, number, formula)
  local label = id and " <" .. id .. ">" or ""
  return pandoc.Para(splice("typst", "#report-equation(" .. (number or "none") .. ")[", { formula }, "]" .. label))
end

function typst.kept(paragraph)
  return pandoc.Para(splice("typst", "#block(sticky: true, par[", paragraph.content, "])"))
end

local function cells_of(rows)
  local inlines = pandoc.Inlines({})
  for _, row in ipairs(rows) do
    for _, cell in ipairs(row) do inlines:extend(splice("typst", "[", cell, "],")) end
  end
  return inlines
end

function typst.table(id, number, caption, tbl, note)
  local rows, columns, aligns = rows_of(tbl), "", ""
  local shares, scale, fits = shares_of(tbl, LINE + 8)
  for i, share in ipairs(shares) do
    columns = columns .. (fits and "auto, " or ("%.3ffr, "):format(share))
    aligns = aligns .. ALIGNMENTS[tbl.colspecs[i][1]] .. ", "
  end
  local opening = ("#report-table((%s), (%s), %.2f, %s, %s, [")
    :format(columns, aligns, scale, has_fractions(tbl), shared.is_long(rows, 14))
  local inlines = splice("typst", opening, caption_of("Table", number, caption), "], [", note or "", "],\n")
  return pandoc.Para(inlines .. splice("typst", cells_of(rows), ") <" .. id .. ">"))
end

function typst.signatures(statement, tbl)
  local opening = ("#report-signatures((%sfr), ["):format(table.concat(shared.SIGNATURE_SHARES, "fr, "))
  return pandoc.Para(splice("typst", opening, statement, "],\n", cells_of(rows_of(tbl)), ")"))
end

function typst.figure(id, number, caption, image)
  local opening = ("#report-figure(%q, %s)["):format(image.src, image.attributes.width)
  return pandoc.Para(splice("typst", opening, caption_of("Figure", number, caption), "] <" .. id .. ">"))
end

-- pandoc's own escaping lets Typst turn --, ... and quotes into other characters.
typst.text = {
  Str = function(str) return pandoc.RawInline("typst", (str.text:gsub("[!-/:-@[-`{-~]", "\\%0"))) end,
  Code = function(code) return pandoc.RawInline("typst", "#raw(" .. pandoc.json.encode(code.text) .. ");") end,
}

return typst
