-- pandoc's filter. It hands what the report has numbered to the file of the format, which lays it out.

package.path = pandoc.path.join({ pandoc.path.directory(PANDOC_SCRIPT_FILE), "?.lua" })
local splice, breakable, writer = require("shared").splice, require("shared").breakable, require(FORMAT)
local LONGEST_IN_TEXT = 40 -- characters of a word that is kept whole outside tables and headings

local TALL = { "frac", "\\int", "\\sum", "\\prod", "\\sqrt", "binom", "\\begin", "\\left" }

-- Brackets that stretch are padded by browsers and by TeX, so they are kept only where needed.
local function with_plain_brackets(formula)
  local function bracketed(text)
    return (text:gsub("%b\1\2", function(group)
      local inside = bracketed(group:sub(2, -2))
      local tall = pandoc.List(TALL):find_if(function(command) return inside:find(command, 1, true) end)
      return tall and "\\left(" .. inside .. "\\right)" or "(" .. inside .. ")"
    end))
  end
  local text = bracketed((formula.text:gsub("\\left%(", "\1"):gsub("\\right%)", "\2")))
  return not text:find("[\1\2]") and pandoc.Math(formula.mathtype, text) or nil
end

local function laid_out(div, meta)
  local id, number, parts = div.identifier, div.attributes.number, div.content
  if div.classes:includes("equation") then
    return number and writer.equation(id, number, parts[1].content[1])
      or FORMAT == "html5" and parts or writer.equation(nil, nil, parts[1].content[1])
  elseif div.classes:includes("table") then
    return writer.table(id, number, parts[1].content, parts[2], parts[3] and parts[3].content)
  elseif div.classes:includes("figure") then
    local image = parts[1].content[1]
    image.caption = pandoc.Inlines(pandoc.utils.stringify(parts[2]))
    return writer.figure(id, number, parts[2].content, image)
  elseif div.classes:includes("signatures") then
    return writer.signatures(parts[1].content, parts[2])
  elseif div.classes:includes("front") then
    meta.title, meta.subtitle, meta.details = parts[1].content, parts[2].content, parts[3].content
    meta.pagetitle = pandoc.utils.stringify(meta.title)
    meta["quoted-title"] = splice("typst", pandoc.json.encode(meta.pagetitle))
    if FORMAT ~= "docx" then return {} end
    local details = writer.details(meta.details)
    meta.details, meta.pagetitle, meta["quoted-title"] = nil, nil, nil
    return details
  end
end

-- The words that lead into an equation or a list stay on its page, as do those between a heading and a table.
local function keep_with_next(blocks)
  for i = 2, #blocks do
    local kind = blocks[i].t == "Div" and blocks[i].classes[1]
    local led = kind == "equation" or kind == "table" and i > 2 and blocks[i - 2].t == "Header"
    led = led or blocks[i].t == "BulletList"
    if writer.kept and led and blocks[i - 1].t == "Para" then
      blocks[i - 1] = writer.kept(blocks[i - 1])
    end
  end
end

function Pandoc(document)
  local meta = document.meta
  local blocks = FORMAT == "docx" and document.blocks or document.blocks:walk({ Math = with_plain_brackets })
  keep_with_next(blocks)
  blocks = blocks:walk({
    Div = function(div) return laid_out(div, meta) end,
    Header = function(header)
      local number = header.attributes.number
      return number and writer.heading(header:walk({ Str = breakable }), number, meta) or nil
    end,
  }):walk({ Str = function(str) return breakable(str, LONGEST_IN_TEXT) end })
  meta["styles-number-headings"] = nil
  return pandoc.Pandoc(blocks, meta):walk(writer.text or {})
end
