/* Telling the columns that identify people from those that only sound as if they did. */
#include "tests/master/data/loading.h"

enum { ROWS = 60 };

/* The second of three columns. `values` are parted by bars and taken in turn; %d is the row. */
static bool load_column(const char *name, const char *values, const char *settings)
{
    qd_bytes text = {0};
    if (name)
        qd_bytes_printf(&text, "cost,\"%s\",size\n", name);
    const char *value = values;
    for (int row = 0; row < ROWS; row++) {
        char format[256];
        int length = (int)strcspn(value, "|");
        snprintf(format, sizeof format, "%d.5,\"%.*s\",%d\n", row % 7, length, value, row % 5);
        qd_bytes_printf(&text, format, row + 10);
        value = value[length] ? value + length + 1 : values;
    }
    bool ok = load_with(scratch_file("table.csv", text.data), settings);
    qd_bytes_release(&text);
    return ok;
}

#define EMAIL "~*~*~*.####@example.com"
#define PHONE "555-###-####"
#define NAME "^*~*~* ^*~*~*~"
#define NAME_PART "^*~*~*~*"
#define LOGIN "~*~*~*####"
#define ID "ID-#########"
#define NUMERAL "9########"
#define ACCOUNT "0000-####-####-####"
#define PROSE "^*~* ~*~*~ ~* ~*~*~*."

static void identifiers_are_found_however_few_their_values(void **state)
{
    static const char *const cases[][3] = {
        {"contact", "a@b.org|c.d@e.co.uk", EMAIL},
        {NULL, "a@b.org|c.d@e.co.uk", EMAIL},
        {"status", "open|closed|late|paid|ask a@b.org", EMAIL},
        {"E-Mail Hash", "9f2c1a|77b0de", EMAIL},
        {"phone", "4155550132|4155550177", "555#######"},
        {"HOME_PHONE2", "4155550132.0||4155550177.0", "555#######"},
        {"mobileNumber", "555 0132|555 0177", PHONE},
        {"Telefon (privat)", "030/123456|089 654321", PHONE},
        {"x", "(415) 555-0132|none", PHONE},
        {NULL, "+44 20 7946 0018|+49 30 901820", PHONE},
        {"x", "07700900123|07700900456", "555#######"},
        {"x", "900-00-6001|900-00-6002", "000-##-####"},
        {"SSN", "900006001|900006002", NUMERAL},
        {"Account No.", "17|18", NUMERAL},
        {"account", "12345678|87654321", NUMERAL},
        {"x", "DE00 1234 5678 9012 3456 78|GB00ABCD12345678901234", ACCOUNT},
        {"x", "4111111111111111|5500000000000004", NUMERAL},
        {"x", "**** **** **** 1234|4111-1111-1111-1111", ACCOUNT},
        {"Name", "Zork|Blat", NAME},
        {"Name", "Zork, Mr. Owen|Blat, Mrs. Flo (Flo Quux)", NAME},
        {"CUSTOMERNAME", "zork|blat", NAME},
        {"Name of patient", "Zork|Blat", NAME},
        {"Mother's name", "Zork|Blat", NAME},
        {"firstName", "Zork|Blat", NAME_PART},
        {"LAST NAME", "\u738B|\u674E", NAME_PART},
        {"Nachname", "M\u00FCller|Gro\u00DF", NAME_PART},
        {"username", "zork77|blat", LOGIN},
        {"doctor", "Zork Blat|\u00C9mile van Quux", NAME},
        {"approved_by", "Zork Blat|Flo Quux", NAME},
        {NULL, "Maria Zork|Blat, John|Flo Quux", NAME},
        {"who", "Alice|Bob|Zork", NAME},
        {"who", "Zork Blat|Flo Quux|Zork Quux|Flo Blat|Ulm Vark", NAME},
        {"name_on_card", "Zork Blat|FLO QUUX", NAME},
        {"next_of_kin", "Zork Blat|Flo Quux", NAME},
        {"surgeon", "Zork Blat|Flo Quux", NAME},
        {"doctor", "zork blat|flo quux", NAME},
        {"Name", "Min-jun|Seo-yeon", NAME},
        {"first", "Zork|Flo", NAME_PART},
        {"last", "Blat|Quux", NAME_PART},
        {"customer", "Zork|Flo", NAME_PART},
        {"user", "zblat|fquux", LOGIN},
        {"cc_num", "630400000000|2700000000000095", NUMERAL},
        {"account_from", "12345678|87654321", NUMERAL},
        {"employee_num", "%d", NUMERAL},
        {"employee_num", "4711|4712", NUMERAL},
        {"patient_study_id", "7|8", NUMERAL},
        {"encounter_id", "%d", NUMERAL},
        {"encounter_id", "2278392|149190", NUMERAL},
        {"id", "1|2|3", NUMERAL},
        {"PassengerId", "%d", NUMERAL},
        {"pid", "17|23", NUMERAL},
        {"userID", "7|8", NUMERAL},
        {"patientid", "a|b", ID},
        {"id_client", "7|8", NUMERAL},
        {"IDNumber", "7|8", NUMERAL},
        {"Employee #", "7|8", NUMERAL},
        {"subject", "S1|S2", ID},
        {"Ticket", "A/5 21171|113803|373450|LINE", ID},
        {"Unnamed: 0", "%d", NUMERAL},
        {"", "%d", NUMERAL},
        {"x", "C-100234|C-100777", ID},
        {"order", "A-%d", ID},
        {"product_id", "k%d", ID},
        {"x", "123e4567-e89b-12d3-a456-426614174000", "########-0000-4000-8000-############"},
        {"source", "10.1.2.3|192.168.7.20", "192.0.2.1##"},
        {"Address Line 1", "Hauptstra\u00DFe 5|Am Markt 1", "+## ^*~*~* Street"},
        {"x", "12 Elm Street|7 Oak Rd", "+## ^*~*~* Street"},
        {"DOB", "1980-02-03|1975-11-30", "19+#-0+-1#"},
        {"date_of_birth", "19800203|19751130", "19+#0+1#"},
        {"notes", "ok|||call back", PROSE},
        {"x", "She asked us to call her son first.|He was in pain all night long.", PROSE},
        {"x", "came in for visit %d today", PROSE},
        {"reason", "Price|Service|Moving to Ulm after the divorce in May", PROSE},
        {"x", "Price|Service|left after her divorce", PROSE},
        {"feedback", "Too slow|Mary was rude", PROSE},
        {"owner", "Zorkowski|Blatgaard", NAME_PART},
        {"assigned_to", "z.blat|f.quux", LOGIN},
        {"created_by", "zblat|fquux", LOGIN},
        {"x", "https://linkedin.com/in/zork-blat|https://linkedin.com/in/flo", LOGIN},
        {"x", "@zork98|@flo_quux", LOGIN},
        {"instagram", "zork|flo|blat|quux|vark", LOGIN},
        {"website", "susanblat.example|johnquux.example", LOGIN},
        {"card", "**** 4929|xxxx-1234", ACCOUNT},
        {"license_plate", "AB35 CDE|AB51 CDE", ID},
        {"sort_code", "20-89-11|20-87-11", ID},
        {"iban_last4", "1663|5179", NUMERAL},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        check(load_column(cases[i][0], cases[i][1], ""), "%s: %s", cases[i][1], err.message);
        check(scaling.identifier_count == 1 && scaling.column_count == 2 &&
                  strcmp(scaling.identifiers[0].pattern, cases[i][2]) == 0,
              "case %zu, %s, gives %.300s", i, cases[i][1],
              scaling.identifier_count ? scaling.identifiers[0].pattern : "no identifier");
        assert_int_equal(scaling.identifiers[0].place, 1);
        assert_int_equal(data.samples.count, ROWS);
        assert_contains(logged(), "are not learnt or stored");
    }
}

static void other_columns_are_learnt(void **state)
{
    static const char *const cases[][2] = {
        {"paid", "12|40"},
        {"reason", "Price|Competitor offered higher download speeds"},
        {"assigned_to", "Second Line|Home Office"},
        {"source", "facebook.com|twitter.com|direct"},
        {"website", "shop.example|news.example"},
        {"twitter", "%d"},
        {"plate", "P1|P2"},
        {"PAID", "yes|no"},
        {"width", "%d"},
        {"valid", "2|3"},
        {"humid", "55|60"},
        {"year", "20%d"},
        {"timestamp", "17000000%d"},
        {"timestamp_ms", "17000000000%d"},
        {"account_balance", "1200345|99000001"},
        {"account", "1200345.50|99000001.25"},
        {"account", "checking|savings"},
        {"account_length", "%d"},
        {"phone_service", "Yes|No"},
        {"PhoneService", "Yes|No|No phone service"},
        {"phone", "iPhone 12|Pixel 7"},
        {"telephone", "A191|A192"},
        {"FLAG_EMAIL", "0|1"},
        {"email", "opened|bounced"},
        {"emails_sent", "%d"},
        {"PID", "0|3|6"},
        {"visit_number", "1|2|3"},
        {"gender_id", "1|2"},
        {"RatecodeID", "1|2|3|4|5|6"},
        {"VendorID", "1|2|3"},
        {"payment_id", "1|2|3|4"},
        {"admission_source_id", "1|2|3|4|5|6|7|8|9|10|11|13|14|17|20|22|25"},
        {"target_id", "1|2|3|4"},
        {"passenger_number", "20|168|300"},
        {"visitor_num", "20|168|300"},
        {"employee_num", "20|168|300"},
        {"transaction_num", "20|168|300"},
        {"paid_by", "Credit Card|Bank Transfer|Cash"},
        {"customer", "Small Business|Home Office|Corporate"},
        {"owner", "Private Company|Federal Government|Local Government"},
        {"user", "casual|registered"},
        {"origin", "SAN|ANA|LAX"},
        {"car", "Aston Martin|Ford|Audi"},
        {"q1", "I agree with this statement completely.|I do not agree with this statement."},
        {"Name", "Iris-setosa|Iris-versicolor|Iris-virginica"},
        {"Job Title", "Data Analyst|Web Designer|Tax Expert|Art Dealer|Film Editor"},
        {"has_id", "true|false"},
        {"id", "0.25|1.75"},
        {"contact", "cellular|telephone|unknown"},
        {"number_of_phones", "2|3"},
        {"num_customers", "%d"},
        {"education-num", "9|13"},
        {"fnlwgt", "77516|215646|1484705"},
        {"native-country", "United-States|Holand-Netherlands|Outlying-US(Guam-USVI-etc)"},
        {"relationship", "Husband|Own-child|Wife"},
        {"who", "man|woman|child"},
        {"title", "Mr|Mrs|Miss|Dr"},
        {"product_name", "Desk Lamp|Office Chair"},
        {"Country Name", "United States|New Zealand"},
        {"metric_name", "latency|errors"},
        {"store_id", "3|4|5"},
        {"sku", "AB12345|AB12346"},
        {"town", "San Francisco|Santa Barbara"},
        {"x", "San Francisco|San Jose|New York"},
        {"owner", "First Owner|Second Owner"},
        {"customer", "new|returning"},
        {"guardian", "mother|father|other"},
        {"passenger", "1|2|3"},
        {"subject", "Art History|Maths"},
        {"address", "U|R"},
        {"Street", "Pave|Grvl"},
        {"zip", "02134|90210"},
        {"birth_year", "1980|1975"},
        {"day", "2020-01-02|01-02-2020|01.02.2020"},
        {"income", "10000-19999|100000-149999|0-9999"},
        {"version", "1.2.3.4|2.0.0.1"},
        {"review", "positive|negative"},
        {"description", "light rain|clear sky"},
        {"schooling", "Some college or university study without earning a degree|None at all"},
        {"software", "MS Word|MS Excel"},
        {"price_band", "5 @ 1.25|2 @ 3.50"},
        {NULL, "%d"},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        check(load_column(cases[i][0], cases[i][1], ""), "%s: %s", cases[i][1], err.message);
        check(scaling.column_count == 3 && !scaling.identifier_count, "case %zu: %s", i, logged());
    }
}

static void dates_and_amounts_are_not_passed_off_as_ids(void **state)
{
    static const char *const dates[] = {"19%d-03-04", "13/04/19%d 10:30", "4 March 19%d",
                                        "19%d-03-04T10:00Z", "19%d0304103000"};
    for (size_t i = 0; i < QD_COUNT(dates); i++) {
        check(load_column("when", dates[i], ""), "%s: %s", dates[i], err.message);
        assert_int_equal(scaling.columns[1].type, QD_COLUMN_DATE);
    }
    static const char *const cases[][2] = {
        {"when", "Tue, Mar 4, 19%d"}, {"when", "19%dQ1"}, {"weight", "%d kg"}, {"city", "Town %d"}};
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        check(!load_column(cases[i][0], cases[i][1], ""), "%s: %s", cases[i][1], logged());
        assert_contains(err.message, "too varied to be learnt");
    }
    assert_ok(load_column("price", "$%d.50", ""));
    assert_string_equal(scaling.columns[1].prefix, "$");
}

static void a_stray_cell_among_numbers_is_named_by_its_line_alone(void **state)
{
    static const char *const cases[] = {"%d|%d|%d|call bob@corp.com", "5|5|5|bob@corp.com",
                                        "%d|%d|%d|900-00-6001", "%d|%d|%d|ask Zork Blat"};
    for (size_t i = 0; i < QD_COUNT(cases); i++)
        assert_rejected(load_column("amount", cases[i], ""),
                        "line 5, column \"amount\": the cell is not a number");
}

static void the_config_overrides_in_both_directions(void **state)
{
    assert_ok(load_column("email", "a@b.org|c@d.org", ""));
    assert_contains(logged(), "\"email\" (email addresses, by its values)");
    assert_contains(logged(), "set dataloader.columns to {\"email\": category}");
    assert_contains(logged(), "{NAME: identifier}");
    assert_ok(load_column("email", "a@b.org|c@d.org", "columns: [email, size]"));
    assert_int_equal(scaling.identifiers[0].place, 0);
    assert_ok(load_column("email", "a@b.org|c@d.org", "columns: {\"email\": category}"));
    assert_string_equal(scaling.columns[1].categories[0], "a@b.org");

    assert_ok(load_column("user_id", "7|9", ""));
    assert_contains(logged(), "{\"user_id\": integer}");
    assert_ok(load_column("user_id", "7|9", "columns: {user_id: integer}"));
    assert_near(scaling.columns[1].max, 9, 0);

    assert_ok(load_column("x", "Zork|Blat", "columns: {x: identifier, size: identifier}"));
    assert_int_equal(scaling.column_count, 1);
    assert_string_equal(scaling.identifiers[0].pattern, ID);
    assert_string_equal(scaling.identifiers[1].pattern, NUMERAL);
    assert_int_equal(scaling.identifiers[1].place, 2);
    assert_rejected(load_column("name", "Zork|Blat", "columns: [name]"), "nothing to learn");
}

static void one_warning_lists_the_identifiers_and_the_log_names_the_categories(void **state)
{
    assert_ok(load(
        scratch_file("t.csv", "email,ward,name,n,plan\na@b.org,a,Zork,1,x\nc@d.org,b,Flo,5,y\n")));
    assert_contains(logged(), "in \"email\" (email addresses, by its values), \"name\" (people's "
                              "names, by its name). To learn one");
    assert_contains(logged(), "with every value: \"ward\", \"plan\". If");
}

static void the_samples_do_not_depend_on_the_real_identifiers(void **state)
{
    assert_ok(load_column("email", "a@b.org|c@d.org", ""));
    qd_digest first = digest;
    assert_ok(load_column("email", "a.very.long.one.%d@elsewhere.net||NA", ""));
    assert_string_equal(digest.text, first.text);
}

static void a_first_row_of_identifiers_does_not_become_the_header(void **state)
{
    assert_ok(load(scratch_file("t.csv", "a@b.org,rare\nc@d.org,flu\ne@f.org,flu\n")));
    assert_false(scaling.header);
    assert_null(strstr(data.scaling, "a@b.org"));
    assert_ok(load(
        scratch_file("t.csv", "email,n\nc@d.org,1\nemail,n\ne@f.org,2\nc@d.org,3\ne@f.org,4\n")));
    assert_int_equal(data.samples.count, 4);
    /* Nor does a stray text make the header above it a title. */
    assert_rejected(
        load(scratch_file("t.csv", "email,n\na@b.org,some\nc@d.org,1\ne@f.org,2\ng@h.org,4\n")),
        "line 2, column \"n\"");
    assert_rejected(load(scratch_file("t.csv", "name,n\nZork,some\nFlo,1\nZork,2\nFlo,4\n")),
                    "line 2, column \"n\"");
}

static void one_very_long_value_is_free_text(void **state)
{
    qd_bytes text = {0};
    qd_bytes_printf(&text, "n,x\n1,a\n2,b\n3,a\n4,x%01000000d\n", 0);
    assert_ok(load(scratch_file("t.csv", text.data)));
    assert_int_equal(scaling.identifier_count, 1);
    assert_string_equal(scaling.identifiers[0].pattern, PROSE);
    qd_bytes_release(&text);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void made_up_values_follow_their_key_and_do_not_repeat(void **state)
{
    enum { COUNT = 4500 };
    static qd_made_up values[COUNT];
    qd_identifier exhausted = {"a", "+*-##"}, long_one = {"b", "############"};
    for (int round = 0; round < 2; round++) {
        for (uint32_t row = 0; row < COUNT; row++)
            values[row] = qd_identifier_text(round ? &long_one : &exhausted, (qd_key){1, 2}, row);
        qsort(values, COUNT, sizeof *values, by_text);
        for (int i = 1; i < COUNT; i++)
            assert_string_not_equal(values[i - 1].text, values[i].text);
        if (!round) {
            assert_string_equal(values[0].text, "1a-00");
            assert_string_equal(values[COUNT - 1].text, "9u-99");
        }
    }
    assert_string_equal(qd_identifier_text(&exhausted, (qd_key){1, 2}, COUNT).text,
                        qd_identifier_text(&exhausted, (qd_key){1, 2}, 0).text);
    assert_string_not_equal(qd_identifier_text(&long_one, (qd_key){1, 2}, 0).text,
                            qd_identifier_text(&long_one, (qd_key){1, 3}, 0).text);
}

static void damaged_identifiers_are_refused(void **state)
{
    static const char *const lists[] = {
        "{\"name\":\"b\",\"place\":2,\"pattern\":\"#\"}",
        "{\"name\":\"b\",\"place\":0}",
        "{\"place\":0,\"pattern\":\"#\"}",
        "{\"name\":\"b\",\"place\":0,\"pattern\":\"" ACCOUNT ACCOUNT ACCOUNT ACCOUNT "\"}",
        ("{\"name\":\"b\",\"place\":1,\"pattern\":\"\"},{\"name\":\"c\",\"place\":1,\"pattern\":"
         "\"\"}"),
    };
    for (size_t i = 0; i < QD_COUNT(lists); i++) {
        char text[512];
        snprintf(text, sizeof text,
                 "{\"kind\":\"table\",\"columns\":[{\"name\":\"a\",\"type\":\"real\",\"min\":0,"
                 "\"max\":1,\"knots\":[0,1]}],\"identifiers\":[%s]}",
                 lists[i]);
        qd_scaling_release(&scaling);
        assert_rejected(qd_scaling_parse(&scaling, text, (qd_shape){1, 1, 1}, &err), "identifier");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(identifiers_are_found_however_few_their_values),
        cmocka_unit_test(other_columns_are_learnt),
        cmocka_unit_test(dates_and_amounts_are_not_passed_off_as_ids),
        cmocka_unit_test(a_stray_cell_among_numbers_is_named_by_its_line_alone),
        cmocka_unit_test(the_config_overrides_in_both_directions),
        cmocka_unit_test(one_warning_lists_the_identifiers_and_the_log_names_the_categories),
        cmocka_unit_test(the_samples_do_not_depend_on_the_real_identifiers),
        cmocka_unit_test(a_first_row_of_identifiers_does_not_become_the_header),
        cmocka_unit_test(one_very_long_value_is_free_text),
        cmocka_unit_test(made_up_values_follow_their_key_and_do_not_repeat),
        cmocka_unit_test(damaged_identifiers_are_refused),
    };
    return cmocka_run_group_tests(tests, set_up_loading, end_loading);
}
