-- What the writers share: splicing raw output, captions, and the widths of a table's columns.

local ALIGNMENTS = { AlignLeft = "left", AlignRight = "right", AlignCenter = "center", AlignDefault = "left" }
local LINE, PADDING, LONGEST_WORD = 96, 2.6, 22 -- in characters of a table
local BOLD = 1.12
local EXCESS_WIDTHS = { { "[ .,]", -0.45 }, { "[fijlrt:;()/-]", -0.35 }, { "[A-Zmw%%]", 0.45 } }
local MATH_WIDTH = FORMAT == "docx" and 1.3 or 1 -- LibreOffice sets math larger than the text around it

-- Strings become raw output; lists of inlines are kept.
local function splice(format, ...)
  local inlines = pandoc.Inlines({})
  for _, part in ipairs({ ... }) do
    inlines:extend(type(part) == "string" and { pandoc.RawInline(format, part) } or part)
  end
  return inlines
end

local function inlines_of(blocks)
  return pandoc.utils.blocks_to_inlines(blocks)
end

-- A very long name may break anywhere, or it would run over the numbers beside it.
local function breakable(str, longest)
  local point, length = ({ typst = "#box();", latex = "\\allowbreak{}" })[FORMAT], utf8.len(str.text)
  if not point or length <= (longest or LONGEST_WORD) then return nil end
  local pieces = pandoc.Inlines({})
  for i = 1, length, 8 do pieces:extend(splice(FORMAT, { pandoc.Str(pandoc.text.sub(str.text, i, i + 7)) }, point)) end
  return pieces
end

local function rows_of(tbl)
  local rows = pandoc.List(tbl.head.rows) .. tbl.bodies[1].body
  return rows:map(function(row)
    return pandoc.List(row.cells):map(function(cell) return inlines_of(cell.contents):walk({ Str = breakable }) end)
  end)
end

-- In digits. Word cannot fit columns to their text, so it gets an estimate that tells narrow characters from wide ones.
local function width_of(text)
  local width = utf8.len(text)
  if FORMAT ~= "docx" then return width end
  for _, kind in ipairs(EXCESS_WIDTHS) do width = width + kind[2] * select(2, text:gsub(kind[1], "")) end
  return width
end

-- The width of a cell on one line, and that of its longest word.
local function extent(inlines)
  local text = pandoc.utils.stringify(inlines:walk({
    Math = function(formula)
      local bare = formula.text:gsub("\\math%a+", ""):gsub("\\operatorname", ""):gsub("\\left", ""):gsub("\\right", "")
      bare = bare:gsub("\\frac(%b{})(%b{})", function(above, below) return #above > #below and above or below end)
      bare = bare:gsub("\\text", ""):gsub("\\%a+", "m"):gsub("[=+]", "mmm"):gsub("[%s{}^_\\]", "")
      return pandoc.Str(("\1"):rep(math.ceil(utf8.len(bare) * MATH_WIDTH) + 1))
    end,
  }))
  local longest = 0
  for word in text:gmatch("[^ ]+") do
    longest = math.max(longest, math.min(width_of(word), LONGEST_WORD * (word:find("\1") and 2 or 1)))
  end
  return width_of(text), longest
end

-- What a column needs if all may wrap; if all but its numbers may; if only its header may; and if nothing may.
local function needs_of(rows, column, is_numeric)
  local word, body, header = 1, 1, 1
  for r, row in ipairs(rows) do
    local length, longest = extent(row[column])
    if r == 1 then
      header, word = length * BOLD, math.max(word, longest * BOLD)
    else
      body, word = math.max(body, length), math.max(word, longest)
    end
  end
  local numbers = is_numeric and math.max(word, body) or word
  return { word, numbers, math.max(word, body, header / BOLD / 2.5), math.max(word, body, header) }
end

-- Each column's share of the line. Headers wrap first, then text, then intervals; `scale` shrinks the type if words
-- still do not fit. The last value says whether nothing wraps.
local function shares_of(tbl, line)
  local rows, stages, totals = rows_of(tbl), { {}, {}, {}, {} }, { 0, 0, 0, 0 }
  for i, column in ipairs(tbl.colspecs) do
    for stage, width in ipairs(needs_of(rows, i, column[1] == "AlignRight")) do
      stages[stage][i], totals[stage] = width + PADDING, totals[stage] + width + PADDING
    end
  end
  local shares, stage = {}, 1
  while stage < #stages - 1 and totals[stage + 1] <= line do stage = stage + 1 end
  local part = math.max(0, math.min(1, (line - totals[stage]) / math.max(totals[stage + 1] - totals[stage], 1e-9)))
  for i, least in ipairs(stages[stage]) do
    shares[i] = (least + part * (stages[stage + 1][i] - least)) / math.max(line, totals[1])
  end
  return shares, math.min(1, line / totals[1]), totals[#totals] <= line
end

local function has_fractions(tbl)
  local found = false
  tbl:walk({ Math = function(formula) found = found or formula.text:find("\\d?frac") ~= nil end })
  return found
end

-- Whether a table may be too tall to keep on one page: by its rows, or by the text in them.
local function is_long(rows, most_rows)
  local length = 0
  for _, row in ipairs(rows) do
    for _, cell in ipairs(row) do length = length + extent(cell) end
  end
  return #rows > most_rows or length > 20 * LINE
end

local function caption_of(kind, number, caption)
  return { pandoc.Strong(kind .. "\u{a0}" .. number .. "."), pandoc.Space() } .. caption
end

return {
  ALIGNMENTS = ALIGNMENTS,
  LINE = LINE,
  SIGNATURE_SHARES = { 0.26, 0.26, 0.32, 0.16 }, -- of role, name, signature and date
  splice = splice,
  breakable = breakable,
  rows_of = rows_of,
  shares_of = shares_of,
  has_fractions = has_fractions,
  is_long = is_long,
  caption_of = caption_of,
}
