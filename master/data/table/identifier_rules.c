#include "master/data/table/identifier_rules.h"

#include <stddef.h>

/* Where a standard keeps values that are never given out, the patterns stay within them: the
 * domain example.com, the area code 555, the social security area 000, and 192.0.2.0/24. */
#define NUMERAL "9########"
const qd_identifier_kind qd_identifier_ids = {"ids", "ID-#########", NUMERAL};
static const qd_identifier_kind emails = {"email addresses", "~*~*~*.####@example.com", NUMERAL};
static const qd_identifier_kind phones = {"phone numbers", "555-###-####", "555#######"};
static const qd_identifier_kind ssns = {"social security numbers", "000-##-####", NUMERAL};
static const qd_identifier_kind accounts = {"account numbers", "0000-####-####-####", NUMERAL};
static const qd_identifier_kind hosts = {"network addresses", "192.0.2.1##", NUMERAL};
static const qd_identifier_kind uuids = {"ids", "########-0000-4000-8000-############", NUMERAL};
static const qd_identifier_kind names = {"people's names", "^*~*~* ^*~*~*~", NUMERAL};
static const qd_identifier_kind name_parts = {"people's names", "^*~*~*~*", NUMERAL};
static const qd_identifier_kind logins = {"user names", "~*~*~*####", NUMERAL};
static const qd_identifier_kind streets = {"street addresses", "+## ^*~*~* Street", NUMERAL};
static const qd_identifier_kind births = {"dates of birth", "19+#-0+-1#", "19+#0+1#"};
static const qd_identifier_kind prose = {"free text", "^*~* ~*~*~ ~* ~*~*~*.", NUMERAL,
                                         .prose = true};
static const qd_identifier_kind varied = {"ids, names or free text", "ID-#########", NUMERAL};

/* Words in columns' names. */
#define ENROLLED                                                                                   \
    "user|customer|cust|client|patient|participant|respondent|employee|emp|student|member|donor|"  \
    "applicant|subscriber|voter|kunden?"
#define PERSON                                                                                     \
    ENROLLED "|person|passenger|guest|host|owner|author|doctor|physician|nurse|teacher|manager|"   \
             "supervisor|agent|rep|salesperson|driver|player|buyer|seller|sender|recipient|payer|" \
             "payee|borrower|tenant|holder|cardholder|contact|candidate|reviewer|assignee|"        \
             "reporter|interviewer|staff|worker|operator|parent|mother|father|spouse|guardian|"    \
             "child|victim|officer|visitor|beneficiary|kin|surgeon|dentist|therapist|clinician|"   \
             "midwife|carer|caregiver|gp|lawyer|attorney|advis[eo]r|instructor|tutor|coach|"       \
             "cashier|clerk|technician|inspector|approver|witness|guarantor|landlord|resident"
#define RECORD                                                                                     \
    "account|acct|acc|card|order|invoice|ticket|policy|passport|licen[cs]e|plate|serial|case|"     \
    "record|reference|ref|booking|registration|insurance|security|tax|badge|claim|contract|loan|"  \
    "transaction|tracking|routing|nhs|roll|row|subject|session|device|household|visit|"            \
    "identity|identification|konto"
#define TEXT "description|desc|text|message|review|feedback|summary|bio|narrative|complaint"
#define ASSIGNED "(assigned|escalated|reports) to"
#define NETWORK "linked ?in|twitter|facebook|instagram|tik ?tok|git ?hub|skype|telegram"
#define NUMBER "(number|num|no|nr|nbr|nummer)"
#define ID "(id|ids|uid|uuid|guid|identifier)"
/* The name ends with one of these words, or with one and then a word that does not change it. */
#define ENDS(words)                                                                                \
    "(^| )(" words ")( (home|work|office|mobile|primary|secondary|alt|line|hash|hashed|masked|"    \
    "raw|x|y))*$"

const char qd_names_of_things[] = ENDS(
    "(product|item|sku|article|brand|model|make|store|shop|branch|company|school|team|department|"
    "dept|category|class|type|status|group|cluster|label|level|plan|segment|channel|campaign|"
    "region|country|state|province|county|city|town|district|zone|site|station|location|zip|postal|"
    "species|drug|diagnosis|treatment|condition|course|job|event|language|currency|colou?r|day|"
    "sex|gender|race|ethnicity|education|occupation|reason|method|disposition|"
    "neighbou?rhood|month|season|sensor|weather|car|vehicle|manufacturer|airline|airport|"
    "university|hospital|industry|title|role|position|breed|genre) "
    "?(id|name|code|key|description|desc)?");

const char qd_names_of_counts[] =
    ENDS("(passenger|visitor|guest|employee|staff|worker|child|transaction|visit) ?(number|num)");
const char qd_count_values[] = "^(0|[1-9][0-9]{0,2})([.,]0+)?$";

/* The second half is longer than that of a given name such as Min-jun. */
const char qd_species_values[] = "^[A-Z][a-z]+[-_][a-z]{6,}$";

const char qd_flag_values[] =
    "^(-?[01]([.,]0+)?|y|n|t|f|yes|no|true|false|unknown|ja|nein|oui|non)$";

/* Forms of values. A whole number may end in .0, as pandas writes those beside a blank. */
#define DIGITS(least) "^[^.,]*([0-9][ ()/-]*){" #least "}[^.,]*([.,]0)?$"
#define FRACTION "^[-+]?[0-9]*[.,][0-9]*[1-9][0-9]*(e[-+]?[0-9]+)?$"
#define WORDS(least) "([^ ]+ +){" #least "}"
#define LETTER "[^ -@[-`{-~]"
#define CAPITALISED "[^ -@[-~][^ 0-9]*"
#define FULL_NAME "^" CAPITALISED "( (van|von|der|de|da|del|bin|al))*( " CAPITALISED "){1,3}$"
#define PLACE "^(san|sao|santa|saint|st\\.?|port|fort|lake|los|las) "
#define MONTH "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
#define DATE_OR_AMOUNT                                                                             \
    "^([a-z]+,? )?([0-9]{1,4}[-/.][0-9]{1,2}([-/. T]|$)|[0-9]{1,2}[/.][0-9]{4}$|"                  \
    "[0-9]{1,2}:[0-9]{2}|[0-9]{8}T|([0-9]{1,4}[a-z]{0,2}[-/. ]*)?" MONTH "[-/., ]*[0-9])|"         \
    "^[0-9]{4}[- ]?[QW][0-9]|^Q[1-4][- ]?[0-9]{2}|"                                                \
    "^[^a-z0-9]{0,4}[0-9][0-9.,' ]*[^0-9]{0,8}$"
#define ANY_CASE_NAME "^" LETTER "[^ 0-9]*( " LETTER "[^ 0-9]*){1,3}$"
#define ONE_NAME "^" CAPITALISED LETTER "$"
/* Words that make a value a category, as in "First Owner", "Home Office" or "Credit Card". */
#define CATEGORY_WORD                                                                              \
    "(^|[ /-])(" PERSON "|business|office|corporate|consumer|company|government|private|public|"   \
    "retail|wholesale|individual|enterprise|services?|bank|card|cash|cheque|check|transfer|"       \
    "credit|"                                                                                      \
    "debit|paypal|insurance|online|e?mail|phone|telephone|cellular|mobile|air|airlines?|new|old|"  \
    "older|returning|existing|regular|casual|registered|loyal|premium|standard|basic|active|"      \
    "inactive|internal|external|local|foreign|admin|self|family|friend|male|female|man|woman|"     \
    "adult|senior|junior|low|medium|high|first|second|third|yes|no|not|none|other|unknown|"        \
    "agree|disagree|school|college|degree|united|north|south|east|west|[a-z]+day)s?([ /-]|$)"
/* The answers on a rating scale may be whole sentences. */
#define SCALE_WORD                                                                                 \
    "(^| )((dis)?agree|(dis|un)?satisfied|(un)?likely|(un)?important|never|rarely|sometimes|"      \
    "often|always)[ .,!]"
/* Common ones in many countries, without those that are also everyday words or large places. */
#define KNOWN_NAME                                                                                 \
    "aaron|adam|ahmed|aisha|alex|alexander|ali|alice|amanda|amy|ana|andrea|andreas|andrew|angela|" \
    "ann|anna|anne|anthony|antonio|ashley|barbara|ben|benjamin|betty|bob|brian|carlos|carmen|"     \
    "carol|catherine|charles|chris|christopher|claire|daniel|david|deborah|diana|donald|donna|"    \
    "edward|elena|elizabeth|emily|emma|eric|eva|fatima|francesco|francisco|gary|george|giovanni|"  \
    "giuseppe|hannah|hans|helen|henry|hiroshi|ibrahim|isabel|ivan|jacob|james|jane|jason|jean|"    \
    "jeffrey|jennifer|jessica|john|jonathan|jorge|jose|joseph|joshua|juan|julia|julie|justin|"     \
    "karen|kate|kenneth|kevin|kimberly|klaus|laura|lauren|liam|linda|lisa|lucas|lucy|luis|manuel|" \
    "marco|margaret|maria|marie|martin|mary|matthew|melissa|michael|michelle|miguel|mike|mohamed|" \
    "mohammed|muhammad|nancy|nicholas|nicole|noah|olga|oliver|olivia|omar|patricia|patrick|paul|"  \
    "pedro|peter|pierre|priya|rachel|rahul|rebecca|richard|robert|ronald|ryan|sam|samuel|sandra|"  \
    "sara|sarah|scott|sergei|simon|sophia|sophie|stefan|stephanie|stephen|steven|susan|thomas|"    \
    "timothy|tom|wei|william|yuki|anderson|chen|clark|davis|garcia|gonzalez|harris|hernandez|"     \
    "johnson|jones|khan|kim|kumar|lee|lewis|liu|lopez|martinez|meyer|miller|moore|nguyen|patel|"   \
    "perez|robinson|rodriguez|rossi|sanchez|sato|schmidt|sharma|silva|singh|smith|suzuki|taylor|"  \
    "thompson|wang|williams|wilson|zhang"

const qd_identifier_rule qd_identifier_rules[] = {
    /* First, since the time that the others take grows with the square of a value's length. */
    {&prose, NULL, "^.{300}"},
    {&prose, ENDS("notes?|comments?|remarks?|memo|free ?text"), LETTER ".* .*" LETTER},
    {&prose, ENDS(TEXT), WORDS(3), 0.5, .of_people = true},
    {&prose, ENDS(TEXT), "(^| )(" KNOWN_NAME ")[ ,]", 0.3, .of_people = true},
    /* One story among short answers is enough. */
    {&prose, ENDS(TEXT "|reason|explanation|details"), WORDS(6), 0, SCALE_WORD},
    {&prose, NULL, WORDS(2) "(he|she|his|her|him) [^ ]|^(he|she|his|her) " WORDS(3), 0, SCALE_WORD},
    {&prose, NULL, WORDS(5) ".*[.!?]$|" WORDS(14), 0.5, SCALE_WORD, .of_people = true},

    /* One of these among other values would be stored as a category, so one is enough. */
    {&emails, NULL, "[^ @]@[^ @]*[^ @0-9.]\\.[a-z]{2}"},
    {&ssns, NULL, "(^|[^0-9-])[0-9]{3}-[0-9]{2}-[0-9]{4}($|[^0-9-])"},
    {&phones, NULL, "(^|[^0-9])[0-9]{3}(\\) ?|[-. ])[0-9]{3}[-. ][0-9]{4}($|[^0-9])"},

    {&phones, NULL,
     "^\\+[1-9]([ ()/-]{0,2}[0-9]){9,14}$|^\\(?0([ )/-]{0,2}[0-9]){9,13}$|^0[0-9](\\.[0-9]{2}){4}$",
     0.5, .of_people = true},
    {&accounts, NULL,
     "^[A-Z]{2}[0-9]{2}( ?[A-Z0-9]{4}){3,7}( ?[A-Z0-9]{1,3})?$|"
     "^([3-6][0-9]{3}|[*Xx]{4})([ -]?[0-9*Xx]{4}){2}[ -]?[0-9]{3,4}$",
     0.5, .cased = true, .of_people = true},
    {&accounts, NULL, "^(\\*|x|\u2022){3}(\\*|x|\u2022|[ -])*[0-9]{4}$", 0.5},
    {&logins, NULL, "^@[a-z0-9_.]*[a-z][a-z0-9_.]*$|(linkedin\\.com/in|(" NETWORK ")\\.com)/[^ /]",
     0.5},
    {&hosts, ENDS("ip|ip ?(address|addr)"), "[0-9][.:].*[.:]", 0.5},
    /* Versions and grouped thousands have four parts too. */
    {&hosts, NULL, "^[0-9]{2,3}(\\.[0-9]{1,3}){3}$|^([0-9a-f]{2}:){5}[0-9a-f]{2}$", 0.5,
     "^[0-9]+(\\.[0-9]{3}){3}$"},
    {&uuids, NULL, "^\\{?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\\}?$|^[0-9a-f]{32,}$", 0.5,
     .of_people = true},
    {&streets, NULL, "^[0-9]+[a-z]?,? .+ (street|st|road|rd|avenue|ave|lane|blvd|drive)([.,]| |$)",
     0.5},

    {&emails, ENDS("e? ?mail( ?(address|addr|id))?|correo"), "@|[a-z].*[0-9]|[0-9].*[a-z]", 0.5},
    {&phones,
     ENDS("[a-z]*(phone|telefon[eo]?)( ?" NUMBER
          ")?|(tel|mobile|cell|fax|contact|whatsapp)( ?" NUMBER ")?|msisdn"),
     DIGITS(6) "|^[0-9]{3}\\.[0-9]{4}$", 0.5},
    {&ssns, ENDS("ssn|social ?security ?" NUMBER), DIGITS(4), 0.5},
    {&accounts, ENDS("iban|(account|acct|card|konto) ?" NUMBER), DIGITS(1), 0.5},
    {&accounts,
     ENDS("((bank ?)?account|acct|(credit ?|debit ?)?card)( "
          "(from|to|source|src|destination|dest|dst))?|"
          "(cc|(credit|debit) ?card) ?" NUMBER "?|ccn|pan"),
     DIGITS(6), 0.5},
    {&births, ENDS("dob|d o b|birth ?(date|day|dt)|date ?of ?birth|geburtsdatum"),
     "[-/. ].*[0-9]{2}|^[0-9]{6,8}$", 0.5, FRACTION},
    {&streets, ENDS("(street ?)?(address|addr)|street|adresse"), LETTER ".*[ 0-9]|[0-9].*" LETTER,
     0.5},
    {&logins, ENDS("(user|screen|nick|login) ?name|login|handle"), LETTER "{2}", 0.5},
    {&logins, ENDS("(" NETWORK ")( (url|link|profile|account))?"), "^[^ ]*" LETTER "{2}[^ ]*$", 0.6,
     CATEGORY_WORD, .spread = QD_SPREAD_SEVERAL},
    {&logins, ENDS("web ?site|home ?page|url|blog|profile"), "(^|[/.])(" KNOWN_NAME ").*[./]",
     0.34},
    {&name_parts,
     ENDS("(first|last|given|family|middle|maiden|sur|fore|f|l|vor|nach) ?names?|"
          "name (first|last)|prenom|apellidos?"),
     LETTER, 0.5},
    {&name_parts, "^(first|last|given|middle)$", "^" LETTER "[^0-9]+$", 0.6, CATEGORY_WORD},
    {&names,
     "^(names?|nom|nombre|nome|naam)$|" ENDS("(full|legal|real|display|your|" PERSON
                                             ")( s)? ?name|name (of )?(the )?(" PERSON
                                             ")|name on [a-z ]+"),
     LETTER, 0.5},
    {&qd_identifier_ids,
     "^" ID "$|^id (of )?(" PERSON "|" RECORD
     ")$|" ENDS("mrn|nino|cpf|dni|vin|imei|(" PERSON "|" RECORD ")s?( [a-z]+ | )?" ID
                "|password|passwd|api ?key"),
     ".", 0.9, FRACTION, .of_people = true},
    /* A few short ones, as under payment_id, are codes for categories. */
    {&qd_identifier_ids, ENDS(ID), DIGITS(5), 0.5, .of_people = true},
    {&qd_identifier_ids, ENDS(ID), ".", 0.9, FRACTION, .of_people = true, .spread = QD_SPREAD_MANY},
    {&qd_identifier_ids, ENDS("(" ENROLLED "|subject|id) ?(" NUMBER "|code|key|ref)"), DIGITS(1),
     0.5},
    /* With one digit, these count a person's visits or children, or name a party. */
    {&qd_identifier_ids,
     ENDS("(" PERSON "|" RECORD ") ?" NUMBER "|(" PERSON ") ?(code|key|ref)|pid"), DIGITS(2), 0.5},
    {&qd_identifier_ids, ENDS("ticket|passport|licen[cs]e|plate|policy|invoice"), DIGITS(4), 0.5},
    {&qd_identifier_ids,
     ENDS("(licen[cs]e|number|registration|car|vehicle) ?plate|sort ?code|(iban|card|ssn) last( "
          "four| digits)?"),
     DIGITS(1), 0.5},
    {&qd_identifier_ids, "^(" ENROLLED "|subject)$", "^[a-z]*[-_ #]?[0-9]+(\\.0)?$", 0.9},
    {&qd_identifier_ids, "^(unnamed|index|idx|row|no|nr)?$", .spread = QD_SPREAD_COUNTING},

    {&names, ENDS(PERSON "|names?|by"), FULL_NAME, 0.6, CATEGORY_WORD, .cased = true,
     .of_people = true},
    {&names, ENDS(PERSON "|by|" ASSIGNED), ANY_CASE_NAME, 0.6, CATEGORY_WORD, .of_people = true},
    {&name_parts, "^(" PERSON "|next of kin)$", ONE_NAME, 0.6, CATEGORY_WORD, .cased = true},
    {&logins,
     "^(" ENROLLED "|author|owner|assignee|reviewer|doctor|" ASSIGNED
     "|(created|updated|modified|entered|submitted|approved|reviewed) by)$",
     "^" LETTER "[^ ]{2,}$", 0.6, CATEGORY_WORD},
    /* One in three is too few, since a code such as ANA may spell a name. */
    {&names, NULL, "^(" KNOWN_NAME ")$", 0.34, .of_people = true},
    {&names, NULL,
     "^(" KNOWN_NAME ")[ ,]|[ ,](" KNOWN_NAME ")$|(^| )(mrs?\\.?|miss\\.?|(ms|dr|prof)\\.) [a-z]",
     0.3, PLACE "|[0-9]", .of_people = true},
    {&names, NULL, FULL_NAME, 0.8, PLACE "|" CATEGORY_WORD, .cased = true, .of_people = true,
     .spread = QD_SPREAD_SEVERAL},
    {&qd_identifier_ids, NULL, "^[a-z]{1,5}[-_]?[0-9]{5,}[a-z]?$", 0.9, .of_people = true},

    /* Whatever these hold, nearly each value points to its row. */
    {&qd_identifier_ids, ENDS(ID), .spread = QD_SPREAD_VARIED},
    {&prose, NULL, WORDS(3), 0.5, DATE_OR_AMOUNT, .of_people = true, .spread = QD_SPREAD_VARIED},
    {&names, NULL, FULL_NAME, 0.5, .cased = true, .of_people = true, .spread = QD_SPREAD_VARIED},
    {&varied, NULL, ".", 0.5, DATE_OR_AMOUNT, .of_people = true, .spread = QD_SPREAD_VARIED},
    {0},
};
