#let fallback = (sys.inputs.fonts.split("\n") + ("STIX Two Math", "DejaVu Serif", "DejaVu Sans")).filter(name => name != "")
#set document(title: $quoted-title$)
#set text(font: ("Libertinus Serif", ..fallback), size: 10.5pt, lang: "en", region: "gb", hyphenate: false, ligatures: false)
#set par(leading: 0.62em, spacing: 1.1em)
#set smartquote(enabled: false)
#set list(indent: 0.6em, spacing: 0.75em)
#set page(
  paper: "a4",
  margin: (x: 2.5cm, top: 2.4cm, bottom: 2.7cm),
  footer: context text(size: 8pt, fill: luma(70))[
    Fingerprint $fingerprint$ #h(1fr) Page #counter(page).display() of #counter(page).final().first()
  ],
)
#show math.equation: set text(font: ("New Computer Modern Math", ..fallback), size: 0.97em)
#show math.equation.where(block: false): it => context if measure(it).width < 4cm { box(it) } else { it }
#show raw: set text(font: ("DejaVu Sans Mono", ..fallback))
#show raw.where(block: true): it => {
  let longest = calc.max(1, ..it.text.split("\n").map(line => line.clusters().len()))
  let size = calc.clamp(725 / longest, 6, 7.6) * 1pt // so that a line of up to 120 characters does not wrap
  block(width: 100%, fill: luma(246), inset: 7pt, text(size: size, it))
}
#show heading: it => block(above: if it.level == 1 { 1.9em } else { 1.5em }, below: 0.85em, sticky: true, {
  set text(size: (14pt, 11.5pt, 10.5pt).at(calc.min(it.level, 3) - 1))
  if it.numbering != none { counter(heading).display(it.numbering) + h(0.7em) }
  it.body
})
#show outline.entry: set block(above: 0.55em)
#show outline.entry.where(level: 1): set text(weight: "bold")
#set outline.entry(fill: text(weight: "regular", repeat(gap: 0.35em)[.]))
#let horizontalrule = line(length: 100%)

// A formula that is wider than the line is set smaller, never cut off.
#let report-equation(number, body) = block(width: 100%, breakable: false, above: 1.1em, below: 1.1em, layout(page => {
  let (room, needed) = (page.width - 1cm, measure(body).width)
  let fitted = if needed > room { text(size: room / needed * 1em, body) } else { body }
  let label = if number != none [(#number)]
  grid(columns: (if needed < room - 1cm { 1cm } else { 0cm }, 1fr, 1cm), align: (left, center, right + horizon), [], fitted, label)
}))

#let report-table(columns, aligns, scale, tall, long, caption, note, ..cells) = {
  let (count, cells) = (columns.len(), cells.pos())
  block(width: 100%, above: 1.6em, below: 1.5em, breakable: long, {
    block(sticky: true, below: 0.65em, text(size: 9.5pt, caption))
    set text(size: 9.3pt * scale)
    set par(leading: 0.45em)
    show math.equation.where(block: false): it => if tall { box(math.equation(block: true, it.body)) } else { it }
    table(
      columns: columns,
      align: (x, y) => aligns.at(x) + if y == 0 { bottom } else if tall { horizon } else { top },
      stroke: none,
      inset: (x: 0.55em, y: 0.38em),
      table.header(table.hline(stroke: 0.8pt), ..cells.slice(0, count).map(strong), table.hline(stroke: 0.4pt)),
      ..cells.slice(count),
      table.hline(stroke: 0.8pt),
    )
    if note != [] { block(above: 0.7em, text(size: 8.7pt, note)) }
  })
}

#let report-signatures(columns, statement, ..cells) = block(width: 100%, breakable: false, {
  let (count, cells) = (columns.len(), cells.pos())
  par(statement)
  set text(size: 9.3pt)
  set par(leading: 0.45em)
  let roomy(cell) = grid(columns: (0pt, 1fr), align: horizon, box(height: 1.1cm), cell)
  table(columns: columns, stroke: 0.5pt, ..cells.slice(0, count).map(strong), ..cells.slice(count).map(roomy))
})

#let report-figure(file, width, caption) = block(width: 100%, breakable: false, above: 1.4em, below: 1.4em, {
  align(center, image(file, width: width))
  block(above: 0.6em, text(size: 9.5pt, caption))
})

// It follows the first section, which has what a reader needs first. A short document has none.
#let report-contents = context if query(heading).len() > 6 {
  block(sticky: true, above: 1.9em, text(size: 11.5pt, weight: "bold")[Contents])
  set text(size: 9pt)
  let entries = outline(title: none, depth: 2)
  let half = measure(block(width: 7.6cm, entries)).height / 2 + 1.6em.to-absolute()
  if half < 2cm or half > 15cm { entries } else { block(height: half, breakable: false, columns(2, gutter: 0.8cm, entries)) }
}

#block(below: 1em, text(size: 19pt, weight: "bold")[$title$])
#block(below: 1.3em, text(size: 12.5pt, fill: luma(70))[$subtitle$])
#text(size: 9.5pt)[$details$]
#line(length: 100%, stroke: 0.6pt)

$body$
