-- HTML, styled by page.css.

local shared = require("shared")
local caption_of = shared.caption_of

local html = {}

function html.heading(header, number)
  local label = pandoc.Span(number, { class = "number" })
  return pandoc.Header(header.level + 1, { label, pandoc.Space() } .. header.content, { id = header.identifier })
end

function html.equation(id, number, formula)
  local label = pandoc.Plain(pandoc.Span("(" .. number .. ")", { class = "number" }))
  return pandoc.Div({ pandoc.Div(pandoc.Plain(formula)), label }, { id = id, class = "equation" })
end

function html.table(id, number, caption, tbl, note)
  tbl.caption = { long = { pandoc.Plain(caption_of("Table", number, caption)) } }
  tbl.colspecs = pandoc.List(tbl.colspecs):map(function(column) return { column[1] } end)
  return pandoc.Div({ tbl, note and pandoc.Para(note) }, { id = id, class = "table" })
end

function html.signatures(statement, tbl)
  tbl.colspecs = pandoc.List(tbl.colspecs):map(function(column, i) return { column[1], shared.SIGNATURE_SHARES[i] } end)
  return pandoc.Div({ pandoc.Para(statement), tbl }, { class = "signatures" })
end

function html.figure(id, number, caption, image)
  local long = { pandoc.Plain(caption_of("Figure", number, caption)) }
  return pandoc.Figure(pandoc.Plain(image), { long = long }, { id = id })
end

return html
