/*
 * The results as an SVG chart: a panel for each row, a line for each case, and on it a mark for
 * each contender. The axis is logarithmic, so that equal ratios are equal distances.
 */
#include "harness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 920, MARGIN = 20, LEFT = 230, RIGHT = 880, LINE = 20, MAX_SERIES = 32 };

/* A family, the name before any "/", has a color; its variants differ in shape. */
static const char *const dagring_colors[] = { "#0072b2", "#56b4e9", "#332288" };
static const char *const peer_colors[] = { "#d55e00", "#009e73", "#cc79a7", "#e69f00" };
static const char *const limit_colors[] = { "#555555", "#999999" };
static const char *const shapes[] = {
	"m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0 -9 0",
	"m0 -6l6 6l-6 6l-6 -6z",
	"m-4 -4h8v8h-8z",
	"m0 -5.5l5.5 10h-11z",
	"m0 5.5l5.5 -10h-11z",
};

struct series {
	const char *name, *role, *color;
	size_t variant;
};

struct panel {
	FILE *svg;
	int y;
	double low, high; /* the ends of the axis, as powers of ten */
	int lines;
	enum metric metric; /* of the first line */
	struct series series[MAX_SERIES];
	int series_count;
};

static void put_text(FILE *svg, double x, int y, const char *attributes, const char *text)
{
	fprintf(svg, "<text x=\"%.1f\" y=\"%d\" %s>", x, y, attributes);
	for (; *text; text++) {
		if (strchr("<>&", *text))
			fprintf(svg, "&#%d;", *text);
		else
			fputc(*text, svg);
	}
	fputs("</text>\n", svg);
}

static void put_line(FILE *svg, double x1, int y1, double x2, int y2, const char *color)
{
	fprintf(svg, "<path d=\"M%.1f %dL%.1f %d\" stroke=\"%s\"/>\n", x1, y1, x2, y2, color);
}

static void put_mark(FILE *svg, double x, int y, const struct series *series)
{
	fprintf(svg, "<path d=\"M%.1f %d%s\" fill=\"%s\" fill-opacity=\".8\"/>\n", x, y,
		shapes[series->variant % COUNT_OF(shapes)], series->color);
}

static const char *nth_color(const char *role, size_t n)
{
	if (strcmp(role, "dagring") == 0)
		return dagring_colors[n % COUNT_OF(dagring_colors)];
	if (strcmp(role, "peer") == 0)
		return peer_colors[n % COUNT_OF(peer_colors)];
	return limit_colors[n % COUNT_OF(limit_colors)];
}

static const struct series *series_of(struct panel *panel, const json_t *contender)
{
	struct series fresh = { text_at(contender, "name"), text_at(contender, "role"), NULL, 0 };
	size_t family = strcspn(fresh.name, "/"), families = 0;

	for (int i = 0; i < panel->series_count; i++) {
		const struct series *known = &panel->series[i];

		if (strcmp(known->name, fresh.name) == 0 || i == MAX_SERIES - 1)
			return known;
		if (strcspn(known->name, "/") == family &&
		    !memcmp(known->name, fresh.name, family)) {
			fresh.color = known->color;
			fresh.variant++;
		}
		families += known->variant == 0 && strcmp(known->role, fresh.role) == 0;
	}
	if (!fresh.color)
		fresh.color = nth_color(fresh.role, families);
	panel->series[panel->series_count] = fresh;
	return &panel->series[panel->series_count++];
}

/* A case gets a line for each of these that it has, and that is in the panel's unit. */
static bool is_drawn(const struct panel *panel, const json_t *a_case, enum metric metric)
{
	return metric != METRIC_CPU && metric != METRIC_LOAD && case_has_metric(a_case, metric) &&
	       (panel->lines == 0 || metrics[metric].scale == metrics[panel->metric].scale);
}

static void survey_line(struct panel *panel, const json_t *a_case, enum metric metric)
{
	const json_t *contender;

	if (panel->lines++ == 0)
		panel->metric = metric;
	for_each_in(contender, a_case, "contenders") {
		double median = number_at(figure_at(contender, metric), "median");

		if (median > 0) {
			series_of(panel, contender);
			panel->low = fmin(panel->low, floor(log10(median)));
			panel->high = fmax(panel->high, floor(log10(median)) + 1);
		}
	}
}

static double x_of(const struct panel *panel, double value)
{
	double along = (log10(value) - panel->low) / (panel->high - panel->low);

	return LEFT + (RIGHT - LEFT) * fmin(fmax(along, 0), 1);
}

static void draw_line(struct panel *panel, const json_t *a_case, enum metric metric)
{
	const json_t *contender;
	int y = panel->y += LINE;
	char label[128];

	snprintf(label, sizeof(label), metrics[metric].per_unit ? "%s, per %s" : "%s, %s",
		 text_at(a_case, "name"),
		 metrics[metric].per_unit ? text_at(a_case, "unit") : metrics[metric].label);
	put_text(panel->svg, LEFT - 12, y + 4, "text-anchor=\"end\"", label);
	put_line(panel->svg, LEFT, y, RIGHT, y, "#eeeeee");
	for_each_in(contender, a_case, "contenders") {
		const json_t *cell = figure_at(contender, metric);

		if (!(number_at(cell, "median") > 0))
			continue;
		const struct series *series = series_of(panel, contender);

		put_line(panel->svg, x_of(panel, number_at(cell, "low")), y,
			 x_of(panel, number_at(cell, "high")), y, series->color);
		put_mark(panel->svg, x_of(panel, number_at(cell, "median")), y, series);
	}
}

static void for_each_line(struct panel *panel, const json_t *row,
			  void (*visit)(struct panel *, const json_t *, enum metric))
{
	const json_t *a_case;

	for_each_in(a_case, row, "cases")
		for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
			if (is_drawn(panel, a_case, metric))
				visit(panel, a_case, metric);
}

static void draw_legend(struct panel *panel)
{
	double x = WIDTH;

	for (int i = 0; i < panel->series_count; i++) {
		double width = 30 + 6.5 * (double)strlen(panel->series[i].name);

		if (x + width > WIDTH) {
			x = MARGIN;
			panel->y += LINE;
		}
		put_mark(panel->svg, x + 6, panel->y - 4, &panel->series[i]);
		put_text(panel->svg, x + 16, panel->y, "", panel->series[i].name);
		x += width;
	}
}

static void draw_axis(const struct panel *panel)
{
	static const double steps[] = { 1, 2, 5 };
	int bottom = panel->y + panel->lines * LINE + LINE / 2;

	for (int power = (int)panel->low; power <= (int)panel->high; power++) {
		for (size_t i = 0; i < (power < panel->high ? COUNT_OF(steps) : 1); i++) {
			double value = steps[i] * pow(10, power), x = x_of(panel, value);

			put_line(panel->svg, x, panel->y + LINE / 2, x, bottom,
				 i ? "#eeeeee" : "#cccccc");
			if (i == 0 || panel->high - panel->low <= 4)
				put_text(panel->svg, x, bottom + 14,
					 "text-anchor=\"middle\" fill=\"#666666\"",
					 format_amount(value, panel->metric).text);
		}
	}
}

/* Draw a row below y, and give the y below it. */
static int draw_panel(FILE *svg, const json_t *row, int y)
{
	struct panel panel = { .svg = svg, .y = y + 2 * LINE, .low = INFINITY, .high = -INFINITY };
	char title[256];

	for_each_line(&panel, row, survey_line);
	if (panel.series_count == 0)
		return y;
	snprintf(title, sizeof(title), "%s: %s", text_at(row, "name"), text_at(row, "title"));
	put_text(svg, MARGIN, panel.y, "font-size=\"14\" font-weight=\"bold\"", title);
	draw_legend(&panel);
	draw_axis(&panel);
	for_each_line(&panel, row, draw_line);
	return panel.y + LINE + LINE / 2;
}

void write_chart(const json_t *results, FILE *svg)
{
	/* The height comes first in the file, and is known last. */
	char *body, caption[512];
	size_t size;
	FILE *memory = open_memstream(&body, &size);
	const json_t *row;
	int y = 2 * LINE;

	if (!memory)
		bench_fail("out of memory");
	snprintf(caption, sizeof(caption), "dagring %s on %s, %.0f CPUs, Linux %s",
		 text_at(results, "version"), text_at(results, "cpu"), number_at(results, "cpus"),
		 text_at(results, "kernel"));
	put_text(memory, MARGIN, y - 16, "", caption);
	put_text(memory, MARGIN, y, "fill=\"#666666\"",
		 "Further left is better. A mark is a median, and its line joins the quartiles.");
	for_each_in(row, results, "rows")
		y = draw_panel(memory, row, y);
	bench_close(memory);
	fprintf(svg,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%1$d\" height=\"%2$d\" "
		"viewBox=\"0 0 %1$d %2$d\" font-family=\"sans-serif\" font-size=\"11\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n%3$s</svg>\n",
		WIDTH, y + MARGIN, body);
	free(body);
}
