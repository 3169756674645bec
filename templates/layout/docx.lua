-- Word, with the styles of word/styles.xml.

local shared = require("shared")
local LINE, splice, rows_of = shared.LINE, shared.splice, shared.rows_of
local shares_of = shared.shares_of

local docx, bookmarks = {}, 100000

local function styled(style, inlines)
  return pandoc.Div(pandoc.Para(inlines), { ["custom-style"] = style })
end

local function field(instruction, shown, bold)
  local start = bold and "<w:r><w:rPr><w:b/></w:rPr>" or "<w:r>"
  local run = start .. "<w:t>" .. shown .. "</w:t></w:r>"
  local mark = start .. '<w:fldChar w:fldCharType="%s"/></w:r>'
  local code = start .. "<w:instrText>" .. instruction .. "</w:instrText></w:r>"
  return mark:format("begin") .. code .. mark:format("separate") .. run .. mark:format("end")
end

-- A number that Word keeps up to date, with a bookmark for the references to it.
local function counted(id, before, kind, number, after)
  bookmarks = bookmarks + 1
  local start = ('<w:bookmarkStart w:id="%d" w:name="%s"/>'):format(bookmarks, (id:gsub("-", "_")))
  local finish = ('<w:bookmarkEnd w:id="%d"/>'):format(bookmarks)
  local count = field("SEQ " .. kind .. " \\* ARABIC", number, kind ~= "Equation")
  return splice("openxml", start, { pandoc.Str(before) }, count, { pandoc.Str(after) }, finish)
end

local function word_caption(id, kind, number, caption)
  local label = counted(id, kind .. "\u{a0}", kind, number, "") .. { pandoc.Str(".") }
  return { pandoc.Strong(label), pandoc.Space() } .. caption
end

function docx.heading(header, number, meta)
  if not meta["styles-number-headings"] then header.content = { pandoc.Str(number), pandoc.Space() } .. header.content end
  return header
end

local function raw(xml)
  return pandoc.RawBlock("openxml", xml)
end

-- The width is in 5,000ths of the table's.
local function open_cell(width)
  return ('<w:tc><w:tcPr><w:tcW w:w="%.0f" w:type="pct"/><w:vAlign w:val="center"/></w:tcPr>'):format(width)
end

function docx.equation(id, number, formula)
  if not id then return styled("Equation", { formula }) end
  local opening = '<w:tbl><w:tblPr><w:tblW w:w="5000" w:type="pct"/><w:tblLayout w:type="fixed"/><w:tblCellMar>'
    .. '<w:left w:w="0" w:type="dxa"/><w:right w:w="0" w:type="dxa"/></w:tblCellMar></w:tblPr><w:tblGrid>'
    .. '<w:gridCol w:w="8490"/><w:gridCol w:w="580"/></w:tblGrid><w:tr><w:trPr><w:cantSplit/></w:trPr>'
  return {
    raw(opening .. open_cell(4680)),
    styled("Equation", { formula }),
    raw("</w:tc>" .. open_cell(320)),
    styled("Equation Number", counted(id, "(", "Equation", number, ")")),
    raw("</w:tc></w:tr></w:tbl>"),
  }
end

-- A lone letter as italic text, which takes a table's small type and does not break from the value after it.
local GREEK = { alpha = "α", beta = "β", delta = "δ", lambda = "λ", mu = "μ", sigma = "σ", tau = "τ", theta = "θ" }
local AS_TEXT = {
  Math = function(formula)
    local letter = formula.text:match("^%a$") or GREEK[formula.text:match("^\\(%a+)$") or ""]
    return letter and pandoc.Emph(letter) or nil
  end,
}

function docx.table(id, number, caption, tbl, note)
  caption, tbl, note = caption:walk(AS_TEXT), tbl:walk(AS_TEXT), note and note:walk(AS_TEXT)
  local rows = rows_of(tbl)
  local shares, scale = shares_of(tbl, LINE - 4)
  local is_short = not shared.is_long(rows, 15)
  tbl.colspecs = pandoc.List(tbl.colspecs):map(function(column, i) return { column[1], shares[i] } end)
  for r, row in ipairs(pandoc.List(tbl.head.rows) .. tbl.bodies[1].body) do
    -- A long table may break, but not after its first row, nor so as to leave its last row or its note alone.
    local is_kept = (r < #rows or note) and (is_short or r == 2 or r >= #rows - 1)
    local style = r == 1 and "Table Heading" or is_kept and "Table Text Kept" or "Table Text"
    for i, cell in ipairs(row.cells) do
      local text = scale < 0.95 and { pandoc.Span(rows[r][i], { ["custom-style"] = "Small Text" }) } or rows[r][i]
      cell.contents = { styled(style, #rows[r][i] > 0 and text or { pandoc.Str("\u{a0}") }) }
    end
  end
  local after = styled("Table Note", note or splice("openxml", "<w:r/>"))
  return { styled("Table Caption", word_caption(id, "Table", number, caption)), tbl, after }
end

-- pandoc's own tables have no ruled cells, and no rows of a given height.
function docx.signatures(statement, tbl)
  local rows, borders, grid = rows_of(tbl), "", ""
  for side in ("top left bottom right insideH insideV"):gmatch("%a+") do
    borders = borders .. ('<w:%s w:val="single" w:sz="4" w:space="0" w:color="auto"/>'):format(side)
  end
  for _, share in ipairs(shared.SIGNATURE_SHARES) do grid = grid .. ('<w:gridCol w:w="%.0f"/>'):format(9070 * share) end
  local opening = '<w:tbl><w:tblPr><w:tblW w:w="5000" w:type="pct"/><w:tblBorders>%s</w:tblBorders>'
    .. '<w:tblLayout w:type="fixed"/><w:tblCellMar><w:left w:w="90" w:type="dxa"/><w:right w:w="90" w:type="dxa"/>'
    .. "</w:tblCellMar></w:tblPr><w:tblGrid>%s</w:tblGrid>"
  local blocks = pandoc.Blocks({ styled("Body Text Kept", statement), raw(opening:format(borders, grid)) })
  for r, row in ipairs(rows) do
    local style = r == 1 and "Table Heading" or "Table Text Kept"
    local height = r == 1 and "<w:tblHeader/>" or '<w:trHeight w:val="820" w:hRule="atLeast"/>'
    blocks:insert(raw("<w:tr><w:trPr><w:cantSplit/>" .. height .. "</w:trPr>"))
    for i, cell in ipairs(row) do
      local text = #cell > 0 and cell or { pandoc.Str("\u{a0}") }
      blocks:extend({ raw(open_cell(5000 * shared.SIGNATURE_SHARES[i])), styled(style, text), raw("</w:tc>") })
    end
    blocks:insert(raw("</w:tr>"))
  end
  -- A paragraph must follow a table. This one is a point high, so that it does not start a page of its own.
  local closing = '<w:p><w:pPr><w:spacing w:before="0" w:after="0" w:line="20" w:lineRule="exact"/></w:pPr></w:p>'
  return blocks .. { raw("</w:tbl>" .. closing) }
end

function docx.figure(id, number, caption, image)
  return { styled("Captioned Figure", { image }), styled("Image Caption", word_caption(id, "Figure", number, caption)) }
end

-- The same formula, in terms that LibreOffice reads as Word does. It has no alignment points, drops spaces,
-- sets upright words in italics, and takes a lone sign for an operator that lacks its operands.
local function portable(formula)
  local text = formula.text:gsub("\\mathrm(%b{})", "\\text%1"):gsub("\\operatorname(%b{})", "\\text%1")
  text = text:gsub("\\begin{aligned}(.-)\\end{aligned}", function(lines)
    lines = ("\\\\" .. lines):gsub("\\\\%s*&", "\\\\ \\quad "):gsub("&", ""):gsub("\\\\", "%0 \\text{\u{200b}}")
    return "\\begin{array}{l}" .. lines:sub(3) .. "\\end{array}"
  end)
  text = text:gsub("\\qquad", "\\quad\\quad"):gsub("\\quad", ("\\text{\u{a0}}"):rep(3)):gsub("%*", "\\text{*}")
  text = text:gsub("^%s*([<>=])", "\\text{\u{200b}}%1"):gsub("\\Pr%f[%A]", "\\text{Pr}")
  return pandoc.Math(formula.mathtype, text)
end

function docx.details(lines)
  return styled("Study Details", lines)
end

function docx.kept(paragraph)
  return styled("Body Text Kept", paragraph.content)
end

docx.text = {
  Math = function(formula) return formula.text:match("^[%d.]+$") and pandoc.Str(formula.text) or portable(formula) end,
  Link = function(link)
    local kind, number = link.target:match("^#(%a+)-(%d+)$")
    if not kind or kind == "section" then return nil end
    local instruction = ("REF %s_%s \\h \\* MERGEFORMAT"):format(kind, number)
    return pandoc.RawInline("openxml", field(instruction, pandoc.utils.stringify(link)))
  end,
}

return docx
